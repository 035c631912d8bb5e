import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { buildSync } from "esbuild";
import { createRuntime } from "sealrun";
import { LIBRARY_WORK } from "../support/library-work.js";
import { CHECKOUT, textsOf } from "../support/processes.js";

describe("a library that is bundled into a cell with the web globals", () => {
  let runtime;
  before(() => (runtime = createRuntime({ globals: "web" })));
  after(() => runtime.close());

  for (const [name, work] of Object.entries(LIBRARY_WORK)) {
    it(`gives Node's answers: ${name}`, async () => {
      const printing = (print) =>
        `${work.replace("export default", "const answer =")}\n${print}(JSON.stringify(answer));`;
      // Node runs the package as it is installed, with no bundler.
      const expected = execFileSync(process.execPath, ["--input-type=module"], {
        input: printing("process.stdout.write"),
        cwd: CHECKOUT,
        encoding: "utf8",
      });
      const stdin = { contents: printing("text"), resolveDir: CHECKOUT };
      const { outputFiles } = buildSync({ stdin, bundle: true, format: "esm", write: false });
      const result = await runtime.runRaw(outputFiles[0].text);
      assert.equal(result.category, "completed", result.error);
      assert.deepEqual(textsOf(result), [expected]);
    });
  }
});
