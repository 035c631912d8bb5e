import assert from "node:assert/strict";
import { LineBuffer } from "../dist/plumbing/lines.js";

describe("the line splitter", () => {
  it("marks a long line once and reads on, wherever the chunks end", () => {
    const bytes = Buffer.from("é1\nfar too long\n\nlast");
    for (let cut = 0; cut <= bytes.length; cut++) {
      const buffer = new LineBuffer(4, () => null);
      const chunks = [bytes.subarray(0, cut), bytes.subarray(cut)];
      const lines = chunks.flatMap((chunk) => buffer.push(chunk));
      assert.deepEqual(lines, ["é1\n", null, "\n"]);
    }
  });

  it("throws by default, before the long line ends", () => {
    assert.throws(() => new LineBuffer(4).push(Buffer.from("12345")), /longer than 4 bytes/);
  });
});
