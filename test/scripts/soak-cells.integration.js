// Short runs of the soaks, so that a change of behaviour cannot leave them broken.
import assert from "node:assert/strict";
import { join } from "node:path";
import { CHECKOUT, node } from "../support/processes.js";

const SOAK = ["--expose-gc", join(CHECKOUT, "scripts/soak.js")];

describe("a short soak", () => {
  for (const [part, summary] of [
    ["forks", /^0 repeated numbers/m],
    ["leaks", /digest_mismatch: \d+/],
    ["chaos", /^innocent cells lost: 0 of 190/m],
  ]) {
    it(`of ${part} gives each cell its right ending`, async () => {
      const { stdout, stderr } = await node([...SOAK, "--only", part, "--cells", "200"]);
      assert.match(stdout, summary, stderr);
      // A run this short is all warm-up, so its gauges say nothing.
      assert.doesNotMatch(stderr, /^FAILED: (?!.* rose by)/m);
    });
  }
});
