// The project's readers of JSON, each against an oracle built on `JSON.parse` or on the value itself.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { checkJson, JsonError, parseEnvelope } from "../../dist/plumbing/json.js";
import { ProtocolError } from "../../dist/protocol/errors.js";
import { parseClientMessage } from "../../dist/protocol/framed-client-messages.js";
import { parseReference } from "../../dist/seal/reference.js";
import { findJsonFault } from "../../dist/worker/guest/values/json-faults.js";
import { VERSION } from "../support/scratch.js";
import { asText, damaged, isObject, keysWithin, study } from "./texts.js";

export const jsonText = fc.property(damaged(fc.json({ stringUnit: "binary" })), (text) => {
  const { value, keys, repeats, isUnicode } = study(text) ?? {};
  if (isUnicode) checkJson(text);
  else assert.throws(() => checkJson(text), JsonError);
  const parse = () => parseEnvelope(text, () => false);
  if (isUnicode && !repeats && !keys.includes("__proto__")) assert.deepEqual(parse(), value);
  else assert.throws(parse, JsonError);
});

const toolAnswers = fc.tuple(fc.integer(), fc.jsonValue()).map(([id, result]) => {
  const value = { type: "tool/result", result };
  return JSON.stringify({ type: "delegate/response", id, result: { status: "ok", value } });
});

export const clientMessage = fc.property(toolAnswers, damaged(toolAnswers), (sound, doubtful) => {
  for (const text of [sound, doubtful]) {
    let message;
    try {
      message = parseClientMessage(text);
    } catch (error) {
      const isRefusal = error instanceof ProtocolError || error instanceof JsonError;
      if (text !== sound && isRefusal) continue;
      throw error;
    }
    // Whatever is accepted means what it means to JSON.parse.
    message.id = JSON.parse(message.id);
    message.result.value.result = JSON.parse(message.result.value.result);
    assert.deepEqual(message, JSON.parse(text));
  }
});

const uint64 = fc.bigInt(0n, 2n ** 64n + 2n).map(String);
const references = fc.record({
  version: fc.constant(VERSION),
  path: fc
    .array(fc.constantFrom("a.js", "jobs", "é😀", "...", "..", "a b"), { maxLength: 3 })
    .map((names) => names.join("/")),
  byteCount: fc.integer({ min: -1, max: 2 ** 53 - 1 }),
  sha256: fc
    .uint8Array({ minLength: 32, maxLength: 32 })
    .map((b) => Buffer.from(b).toString("hex")),
  identity: fc.oneof(
    fc.constant("host-policy"),
    fc.record({ uid: fc.nat(2 ** 32), mode: fc.constant("0644"), device: uint64, inode: uint64 }),
  ),
});

const hasKeys = (value, keys) => isObject(value) && Object.keys(value).toSorted().join() === keys;
const isText = (value, pattern) => typeof value === "string" && pattern.test(value);
const isWithin = (value, min, end) => Number.isInteger(value) && value >= min && value < end;
const isUint64 = (text) => isText(text, /^\d+$/) && `${BigInt.asUintN(64, BigInt(text))}` === text;

function isReference(value) {
  const { path, byteCount, sha256, identity } = value;
  return (
    hasKeys(value, "byteCount,identity,path,sha256,version") &&
    isText(path, /^[^\\\p{Surrogate}]+$/u) &&
    !path.includes("\0") &&
    !/\/\.{0,2}\//.test(`/${path}/`) &&
    isWithin(byteCount, 1, 2 ** 53) &&
    isText(sha256, /^[\da-f]{64}$/) &&
    (identity === "host-policy" ||
      (hasKeys(identity, "device,inode,mode,uid") &&
        isWithin(identity.uid, 0, 2 ** 32) &&
        isText(identity.mode, /^[0-7]{4}$/) &&
        [identity.device, identity.inode].every(isUint64)))
  );
}

export const reference = fc.property(damaged(asText(references)), (text) => {
  const { value, repeats } = study(text.replace(/^\ufeff/, "")) ?? {};
  const parse = () => parseReference(text);
  const isOtherVersion = typeof value?.version === "string" && value.version !== VERSION;
  if (repeats) assert.throws(parse, { code: /^(invalid_request|unsupported_version)$/ });
  else if (isOtherVersion) assert.throws(parse, { code: "unsupported_version" });
  else if (value?.version === VERSION && isReference(value)) assert.deepEqual(parse(), value);
  else assert.throws(parse, { code: "invalid_request" });
});

const RESERVED = ["$serde_json::private::Number", "$serde_json::private::RawValue"];
const awkward = fc.string({
  unit: fc.constantFrom(...Array.from('"\\[]{},:é😀\n'), "ud800", "\ud83d", "\ude00", ...RESERVED),
  maxLength: 3,
});
const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 3 },
    awkward,
    fc.array(tie("tree"), { maxLength: 3 }),
    fc.dictionary(awkward, tie("tree"), { maxKeys: 3 }),
  ),
}));

/** In the order of the text. */
function* faultsOf(value, depth = 1) {
  if (!isObject(value)) {
    if (!value.isWellFormed()) yield /hex escape at line 1/;
    return;
  }
  if (depth > 127) yield /^recursion limit exceeded at line 1/;
  for (const part of Object.entries(value).flat()) yield* faultsOf(part, depth + 1);
}

export const jsonFault = fc.property(tree, fc.constantFrom(0, 125, 126, 127), (value, depth) => {
  for (let level = 0; level < depth; level++) value = [value];
  const fault = findJsonFault(JSON.stringify(value));
  const [expected] = faultsOf(value);
  const isReserved = keysWithin(value).some((key) => RESERVED.includes(key));
  if (expected) assert.match(fault, expected);
  else assert.equal(fault, isReserved ? "reserved JSON object key" : undefined);
});
