import assert from "node:assert/strict";
import * as fc from "fast-check";
import { cutJson } from "../../dist/code/cut.js";
import { forModel } from "../../dist/code/report.js";

const shown = (report, most = 2000) => JSON.parse(forModel(report, most, () => true).text);
const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}` }));

describe("what a model is told of a run", () => {
  it("never passes its limit, stays JSON, and is whole if it fits", () => {
    const grown = fc
      .jsonValue({ stringUnit: "binary", depthSize: "large" })
      .map((value) => JSON.parse(JSON.stringify(value)));
    const values = fc.oneof(
      grown,
      fc.array(grown, { size: "large" }),
      fc.dictionary(fc.string(), grown, { size: "large" }),
    );
    const property = fc.property(values, fc.integer({ min: 96, max: 3000 }), (value, room) => {
      const [whole, cut] = [JSON.stringify(value), JSON.stringify(cutJson(value, room))];
      assert.ok(cut.length <= room);
      if (whole.length <= room) assert.equal(cut, whole);
      else assert.match(cut, /\[cut: \d+ more/);
    });
    return fc.assert(property, { seed: 26, numRuns: 150 });
  });

  it("keeps whole items from the start of a list, and counts the rest", () => {
    const { value, cut } = shown({
      category: "completed",
      value: { total: 5000, rows: rows(5000) },
    });
    const kept = value.rows.slice(0, -1);
    assert.ok(kept.length > 20);
    assert.deepEqual([value.total, kept], [5000, rows(kept.length)]);
    assert.equal(value.rows.at(-1), `… [cut: ${5000 - kept.length} more items]`);
    assert.match(cut, /^This had \d+ characters/);
  });

  it("keeps the category, the error and the counts beside a flood of logs", () => {
    const report = {
      category: "runtime_error",
      error: { name: "Error", message: "no" },
      calls: { refund: { returned: 200 } },
    };
    const {
      logs: _logs,
      done: _done,
      note,
      cut: _cut,
      ...rest
    } = shown({ ...report, done: { refund: rows(200) }, logs: rows(9000) });
    assert.deepEqual(rest, report);
    assert.match(note, /Do not make them again/);
  });

  it("says how many of the calls that were done it does not list", () => {
    const calls = { refund: { returned: 200 }, pay: { returned: 1 } };
    assert.deepEqual(shown({ calls, done: { refund: [7], pay: [8] } }).done, {
      refund: [7, "[cut: the inputs of 199 more calls that returned]"],
      pay: [8],
    });
  });

  it("keeps the other fields of a record that holds an image", () => {
    const value = { type: "image", id: 8, url: "data:image/png;base64,AAAA" };
    assert.deepEqual(shown({ value }).value, { id: 8, data: "[image: attachment 1]" });
  });

  it("cuts a value that is nested very deeply", () => {
    const value = JSON.parse(`${'{"a":['.repeat(500)}"${"x".repeat(1e6)}"${"]}".repeat(500)}`);
    assert.ok(forModel({ value }, 2000, () => true).text.length <= 2000);
  });

  it("has images beside its text, from the output or from an MCP result", () => {
    const block = { type: "image", mimeType: "image/png", data: "AAAA".repeat(9000) };
    const output = [{ type: "image", url: "data:image/jpeg;base64,BBBB", detail: "high" }];
    const { text, media } = forModel({ value: { content: [block] }, output }, 2000, () => true);
    assert.deepEqual(media, [block, { type: "image", mimeType: "image/jpeg", data: "BBBB" }]);
    assert.deepEqual(JSON.parse(text), {
      value: { content: ["[image: attachment 1]"] },
      output: ["[image: attachment 2]"],
    });
  });
});
