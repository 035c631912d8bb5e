import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ExecuteRequestSchema } from "../dist/generated/code_mode_pb.js";
import { decode } from "../dist/host/grpc/decode.js";
import { checkJson, parseEnvelope, ProtocolError } from "../dist/protocol/json-text.js";

const isPayload = (key) => key === "payload";

describe("the wire's readers", () => {
  it("keep a payload as it was written", () => {
    const envelope = parseEnvelope(
      '{"a":[1,"\\u00e9"], "payload" : {"k":-0,"k":1e999} }',
      isPayload,
    );
    assert.deepEqual(envelope, { a: [1, "é"], payload: '{"k":-0,"k":1e999}' });
  });

  it("accept every JSON value", async () => {
    const accepts = fc.asyncProperty(fc.json({ stringUnit: "binary" }), async (json) => {
      assert.deepEqual(parseEnvelope(`{"payload":${json}}`, isPayload), { payload: json });
    });
    await fc.assert(accepts, { seed: 5, numRuns: 500 });
  });

  for (const text of [
    "",
    "{",
    "[1,]",
    '{"a":1,}',
    "01",
    "1 1",
    '"\n"',
    '"\\x"',
    '"\\ud800"',
    '"\\udc00"',
    "{1:1}",
  ]) {
    it(`refuse ${JSON.stringify(text)}`, () => {
      assert.throws(() => checkJson(text), ProtocolError);
      assert.throws(() => parseEnvelope(text, isPayload), ProtocolError);
    });
  }

  it("refuse a flood of fields before building it", () => {
    assert.throws(() => parseEnvelope("[{},{},{}]", isPayload, 3), /too many fields/);
    const emptyTools = Buffer.alloc(2 ** 24, "2a00", "hex");
    assert.throws(() => decode(ExecuteRequestSchema, emptyTools), /too many fields/);
  });
});
