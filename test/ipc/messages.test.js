import assert from "node:assert/strict";
import * as fc from "fast-check";
import { encodeMessage, messageSplitter } from "../../dist/ipc/framing.js";
import { decodeProfile, encodeProfile } from "../../dist/ipc/profile.js";

describe("what the runtime sends a worker", () => {
  it("arrives whole, wherever it is cut", () => {
    const bytes = Buffer.concat([encodeMessage(1, 2, "é😀"), encodeMessage(3, 2 ** 32 - 1, "")]);
    for (let cut = 1; cut < bytes.length; cut++) {
      const received = [];
      const splitter = messageSplitter(6, (message) => received.push(Object.values(message)));
      for (const part of [bytes.subarray(0, cut), bytes.subarray(cut)]) splitter.push(part);
      assert.deepEqual(received.flat(), [1, 2, "é😀", 6, 3, 2 ** 32 - 1, "", 0]);
    }
  });

  it("names a profile by a number that loses nothing", () => {
    const profiles = fc.record({
      memoryMb: fc.integer({ min: 16, max: 65_536 }),
      globals: fc.constantFrom("codex", "web", "code"),
      hasParser: fc.boolean(),
      isReference: fc.boolean(),
      allowEval: fc.boolean(),
    });
    const survives = (profile) =>
      assert.deepEqual(decodeProfile(encodeProfile(profile)), { ...profile });
    return fc.assert(fc.property(profiles, survives), { seed: 1 });
  });
});
