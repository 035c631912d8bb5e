import assert from "node:assert/strict";
import { LineBuffer } from "../../dist/plumbing/lines.js";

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

  it("tells how a long line starts and ends, wherever the chunks end", () => {
    const line = `<${"ab".repeat(3000)}>\n`;
    const bytes = Buffer.from(line + line);
    for (const size of [1, 700, 2500, 6003, 20_000]) {
      const buffer = new LineBuffer(2000, () => null);
      const edges = [];
      buffer.onSkipped = (...both) => edges.push(both);
      for (let at = 0; at < bytes.length; at += size) buffer.push(bytes.subarray(at, at + size));
      const expected = [line.slice(0, 1024), line.slice(-1024)];
      assert.deepEqual(edges, [expected, expected]);
    }
  });

  it("throws by default, before the long line ends", () => {
    assert.throws(() => new LineBuffer(4).push(Buffer.from("12345")), /longer than 4 bytes/);
  });
});
