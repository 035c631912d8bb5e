import { resolveSettings } from "../../dist/config/settings.js";
import { buildRuntime } from "../../dist/runtime/supervisor.js";
import { assertConforms, CASES } from "../support/corpus.js";

describe("the cell corpus", () => {
  let supervisor;
  before(() => (supervisor = buildRuntime(resolveSettings({}))));
  after(() => supervisor.close());

  for (const testCase of CASES) {
    it(testCase.name, async () => {
      const session = supervisor.openSession("raw");
      await assertConforms(session, testCase).finally(() => session.close());
    });
  }
});
