// A call's input as its schema gave it back, which is what a person is shown and what the tool gets.
// A schema may give something else the next time, so every later attempt uses the recorded one.
import { inspect, isDeepStrictEqual } from "node:util";
import { deserialize, serialize } from "node:v8";
import type { CheckedInput } from "../session/backend.js";
import { type CallValues, decodeInput } from "../session/values.js";
import type { LineOf } from "./lines.js";

type Recorded = Omit<LineOf<"checked">, "type" | "id">;

const CHANGED =
  "its schema now gives another input than the one that was recorded, so the tool was not called";

export const callValuesOf = ({ kind, rules = "codex" }: LineOf<"start">): CallValues => ({
  rules,
  code: kind === "code" ? "bytes" : undefined,
});

function sentValue(inputJson: string | undefined, start: LineOf<"start">): unknown {
  using sent = decodeInput(inputJson, callValuesOf(start));
  return sent.value;
}

/** Writes what `JSON.stringify` would lose. A value that is plain JSON stays as it is. */
function spell(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) {
    return String(value);
  }
  if (typeof value !== "object" || value === null || Object.keys(value).length > 0) return value;
  const isEmpty = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  return isEmpty ? value : inspect(value, { getters: true, showHidden: true });
}

export function shownJson(value: unknown): string {
  try {
    return JSON.stringify(value, spell) ?? "null";
  } catch {
    return JSON.stringify(inspect(value));
  }
}

function serializedCopy(value: unknown): string | undefined {
  try {
    const bytes = serialize(value);
    return isDeepStrictEqual(deserialize(bytes), value) ? bytes.toString("base64") : undefined;
  } catch {
    return undefined;
  }
}

/** Empty if the input is what the program sent. */
export function recordInput(
  value: unknown,
  inputJson: string | undefined,
  start: LineOf<"start">,
): Recorded {
  if (isDeepStrictEqual(value, sentValue(inputJson, start))) return {};
  const json = shownJson(value);
  if (isDeepStrictEqual(JSON.parse(json), value)) return { json };
  const serialized = serializedCopy(value);
  return serialized === undefined ? { json, isOpaque: true } : { json, serialized };
}

/** For an opaque input, this is only how it was shown. */
export function recordedInput(
  { json, serialized }: Recorded,
  inputJson: string | undefined,
  start: LineOf<"start">,
): unknown {
  if (serialized !== undefined) return deserialize(Buffer.from(serialized, "base64"));
  return json === undefined ? sentValue(inputJson, start) : JSON.parse(json);
}

/** An object of a class cannot be rebuilt, so the schema's new one is used if it shows no change. */
export function reuseInput(
  value: unknown,
  recorded: Recorded,
  inputJson: string | undefined,
  start: LineOf<"start">,
): CheckedInput {
  if (!recorded.isOpaque) return { value: recordedInput(recorded, inputJson, start) };
  return shownJson(value) === recorded.json ? { value } : { fault: CHANGED };
}
