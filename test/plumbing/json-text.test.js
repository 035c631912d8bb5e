import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ExecuteRequestSchema } from "../../dist/generated/code_mode_pb.js";
import { decode } from "../../dist/host/grpc/decode.js";
import { readJsonFile } from "../../dist/mcp/config/file-syntax.js";
import { checkJson, JsonError, parseDocument, parseEnvelope } from "../../dist/plumbing/json.js";
import { parseReference } from "../../dist/seal/reference.js";
import { useScratch } from "../support/scratch.js";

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
      assert.throws(() => checkJson(text), JsonError);
      assert.throws(() => parseEnvelope(text, isPayload), JsonError);
    });
  }

  it("refuse a flood of fields before building it", () => {
    assert.throws(() => parseEnvelope("[{},{},{}]", isPayload, 3), /too many fields/);
    const emptyTools = Buffer.alloc(2 ** 24, "2a00", "hex");
    assert.throws(() => decode(ExecuteRequestSchema, emptyTools), /too many fields/);
  });
});

describe("the reader of documents", () => {
  const strict = { onRepeat: assert.fail };
  const scratch = useScratch();
  const asMcpFile = (text) => readJsonFile(scratch.write("mcp.json", text));

  it("reads what JSON.parse reads and the wire refuses", () => {
    for (const text of ['{"__proto__":{"a":1}}', '"\\ud800"', "[".repeat(300) + "]".repeat(300)]) {
      assert.deepEqual(parseDocument(text, strict), JSON.parse(text));
    }
  });

  for (const [text, value] of [
    ['// a\r{"b" /* c\n */ : "/* d */"} // e', { b: "/* d */" }],
    ['{"a":[1,/**/],}', { a: [1] }],
  ]) {
    it(`takes ${JSON.stringify(text)} only in a file of MCP servers`, () => {
      assert.deepEqual(asMcpFile(text), value);
      assert.throws(() => parseDocument(text, strict), JsonError);
      assert.throws(() => checkJson(text), JsonError);
    });
  }

  it("says where the fault is", () => {
    for (const [text, message] of [
      ["[\r\n1,,]", "unexpected character (2:3)"],
      ["1 /* a", "unexpected character (1:3)"],
      ['"a\tb"', "unexpected character (1:3)"],
      ['"ab', "unexpected end (1:4)"],
    ]) {
      assert.throws(() => asMcpFile(text), { message });
    }
  });

  it("lets a reference's version be judged before its repeated keys", () => {
    const later = '{"a":{"version":1,"version":1},"version":"v2"}';
    assert.throws(() => parseReference(later), { code: "unsupported_version" });
    const known = later.replace("v2", "authenticated-source-reference-v1");
    assert.throws(() => parseReference(known), /"a.version" is given twice/);
  });
});
