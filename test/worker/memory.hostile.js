import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { HOGS } from "../runtime/hostile-cells.js";
import { nap } from "../support/workers.js";

describe("a forked worker's memory limit", () => {
  let runtime;
  before(() => (runtime = createRuntime({ globals: "web", limits: { memoryMb: 32 } })));
  after(() => runtime.close());

  for (const [name, source] of HOGS) {
    it(`ends ${name} as limit_exceeded`, async () => {
      const { category, error } = await runtime.runRaw(source);
      assert.equal(category, "limit_exceeded", error);
    });
  }

  for (const [name, source] of [
    [
      "much Intl garbage",
      "for (let n = 0; n < 5000; n++) new Intl.DateTimeFormat('en').format(n);",
    ],
    [
      "60% of its limit in a buffer",
      `const kept = new Uint8Array(20e6).fill(1); ${nap(5)} text(kept[0])`,
    ],
    [
      "60% of its limit in its heap, and garbage",
      `const kept = Array.from({ length: 2500 }, () => new Array(1000).fill(0.5));
       for (let n = 0; n < 2e4; n++) kept[n % 2500] = new Array(1000).fill(0.5);`,
    ],
  ]) {
    it(`completes a cell with ${name}`, async () => {
      const { category, error } = await runtime.runRaw(source);
      assert.equal(category, "completed", error);
    });
  }
});
