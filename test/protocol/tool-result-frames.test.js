import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseClientMessage } from "../../dist/protocol/framed-client-messages.js";

function outcomeOf(json) {
  try {
    return parseClientMessage(json);
  } catch (error) {
    return error.message;
  }
}

/** A leading space means nothing in JSON, but sends the message past the shortcut to the schema. */
function assertReadAlike(id, result, tail = "}}}") {
  const json = `{"type":"delegate/response","id":${id},"result":{"status":"ok","value":{"type":"tool/result","result":${result}${tail}`;
  const outcome = outcomeOf(json);
  assert.deepEqual(outcome, outcomeOf(` ${json}`));
  return outcome;
}

describe("a tool's result, framed as Codex frames it", () => {
  it("is taken or refused just as the schema would", async () => {
    const id = fc.oneof(fc.nat(), fc.bigInt(-(2n ** 64n), 2n ** 64n), fc.constantFrom("01", "1.0"));
    const stray = fc.constantFrom(" ", "\n", "\u00a0", "}", ',"result":1', ',"a":{', '"\\ud800"');
    const result = fc.array(fc.oneof(fc.json(), stray), { maxLength: 3 });
    const tail = fc.constantFrom("}}}", "}}} ", "}}", '}},"id":{}');
    const property = fc.property(id, result, tail, (number, parts, end) => {
      assertReadAlike(number, parts.join(""), end);
    });
    await fc.assert(property, { numRuns: 2000 });
  });

  it("counts the envelope in its depth", () => {
    const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
    assert.equal(assertReadAlike(1, nested(253)).result.value.result, nested(253));
    assert.equal(assertReadAlike(1, nested(254)), "recursion limit exceeded");
  });
});
