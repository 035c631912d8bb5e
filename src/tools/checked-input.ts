// A call's input as its schema gave it back, which is what a person is shown and what the tool gets.
// A schema may give something else the next time, so every later attempt uses the recorded one.
import { inspect, isDeepStrictEqual } from "node:util";
import { deserialize, serialize } from "node:v8";
import type { CheckedInput, JournaledCall, ToolCall } from "../backend/backend.js";
import { isRecord } from "../plumbing/schema.js";
import { mayShowInputs, visibleLine } from "../plumbing/terminal.js";
import type { Checked } from "../schema/tool-schema.js";
import { type CallValues, decodeInput } from "../values/values.js";

const CHANGED =
  "its schema now gives an object that may differ from the one that was recorded, so the tool was not called";
/** Ends the walk of a cycle. */
const MAX_DEPTH = 8;

function sentValue(inputJson: string | undefined, values: CallValues): unknown {
  using sent = decodeInput(inputJson, values);
  return sent.value;
}

const isContainer = (value: unknown): value is Record<string, unknown> =>
  Array.isArray(value) ||
  (isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value)));

/** Writes what `JSON.stringify` would lose. A value that is plain JSON stays as it is. */
function spell(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) {
    return String(value);
  }
  if (typeof value !== "object" || value === null || isContainer(value)) return value;
  return inspect(value, { getters: true, showHidden: true, depth: 4, breakLength: Infinity });
}

export function shownJson(value: unknown): string {
  try {
    return JSON.stringify(value, spell) ?? "null";
  } catch {
    return JSON.stringify(inspect(value));
  }
}

/** Nothing shows what such an object holds, so nothing can show that it is the same. */
function isSealed(value: unknown): boolean {
  const prototype: object = Object.getPrototypeOf(Object(value)) ?? {};
  const members = Object.values(Object.getOwnPropertyDescriptors(prototype));
  if ("toJSON" in prototype || members.some((member) => "get" in member)) return false;
  const source = Function.prototype.toString.call(prototype.constructor);
  return Object.keys(Object(value)).length === 0 || /\bthis\.#/.test(source);
}

function canBeStored(value: unknown): boolean {
  try {
    return isDeepStrictEqual(deserialize(serialize(value)), value);
  } catch {
    return false;
  }
}

type Opaque = NonNullable<CheckedInput["opaque"]>;

/** A copy with `null` for each part that cannot be stored, such as an object of a class. */
function withoutOpaque(value: unknown, path: string[], opaque: Opaque): unknown {
  if (canBeStored(value)) return value;
  if (!isContainer(value) || path.length >= MAX_DEPTH) {
    opaque.push({ path, json: shownJson(value) });
    return null;
  }
  const copy = (member: unknown, key: string) => withoutOpaque(member, [...path, key], opaque);
  if (Array.isArray(value)) return value.map((item, index) => copy(item, String(index)));
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, copy(member, key)]));
}

/** Empty if the input is what the program sent. */
function describeInput(
  value: unknown,
  inputJson: string | undefined,
  values: CallValues,
): CheckedInput {
  if (isDeepStrictEqual(value, sentValue(inputJson, values))) return {};
  const json = shownJson(value);
  if (isDeepStrictEqual(JSON.parse(json), value)) return { json };
  const opaque: Opaque = [];
  const serialized = serialize(withoutOpaque(value, [], opaque)).toString("base64");
  return { json, serialized, ...(opaque.length > 0 && { opaque }) };
}

const stored = (serialized: string): unknown => deserialize(Buffer.from(serialized, "base64"));

/** For an input with opaque parts, this is only how it was shown. */
export function recordedInput(
  { json, serialized, opaque }: CheckedInput,
  inputJson: string | undefined,
  values: CallValues,
): unknown {
  if (serialized !== undefined && !opaque) return stored(serialized);
  return json === undefined ? sentValue(inputJson, values) : JSON.parse(json);
}

/** An opaque part is taken from `fresh`, which the schema has just given, if it shows no change. */
function reuseInput(
  fresh: unknown,
  recorded: CheckedInput,
  inputJson: string | undefined,
  values: CallValues,
): Checked {
  const { serialized = "", opaque } = recorded;
  if (!opaque) return { value: recordedInput(recorded, inputJson, values) };
  const at = (whole: unknown, path: string[]) =>
    path.reduce((holder, key) => Object(holder)[key], whole);
  const input = { value: stored(serialized) };
  for (const { path, json } of opaque) {
    const part = at(fresh, path);
    if (shownJson(part) !== json || isSealed(part)) return { fault: CHANGED };
    const holder = at(input, ["value", ...path].slice(0, -1));
    Object.defineProperty(holder, path.at(-1) ?? "value", { value: part });
  }
  return input;
}

/** Records the input that a schema gave, and resolves to the one that the call must have. */
export async function fixInput(
  call: ToolCall,
  value: unknown,
  values: CallValues,
): Promise<Checked> {
  const earlier = await call.recordInput?.(describeInput(value, call.inputJson, values));
  return earlier ? reuseInput(value, earlier, call.inputJson, values) : { value };
}

const SHOWN_LENGTH = 200;

/** A call as a message names it. An error never shows the input, since nobody knows where it goes. */
export function describeCall({ callId, name, input }: JournaledCall, showsInput = mayShowInputs()) {
  const call = `call ${callId}: ${visibleLine(name)}`;
  if (!showsInput) return call;
  const shown = visibleLine(input === undefined ? "" : shownJson(input));
  return `${call}(${shown.slice(0, SHOWN_LENGTH)}${shown.length > SHOWN_LENGTH ? "…" : ""})`;
}
