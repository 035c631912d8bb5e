// Values as Codex writes them: as JSON, or as an error. Helpers throw strings, as Codex's do.
import { get, indexOf, isObject, matches, slice, stringify, toText } from "../intrinsics.js";
import { findJsonFault } from "./json-faults.js";

/** A frame of the guest's script, or of the `JSON.stringify` that it calls with no receiver. */
const GUEST_FRAME = /^\n {4}at (stringify \(<anonymous>\)|.*sealrun:guest:\d+:\d+\)?)$/;

export function errorText(thrown: unknown): string {
  try {
    const hasProperties = isObject(thrown) || typeof thrown === "function";
    const stack: unknown = hasProperties ? get(thrown, "stack") : undefined;
    if (typeof stack === "string") return withoutGuestFrames(stack);
  } catch {
    // A getter that throws is as good as no stack.
  }
  try {
    return toText(thrown);
  } catch {
    return "";
  }
}

/** Codex's helpers are native, and leave no frames. */
function withoutGuestFrames(stack: string): string {
  let kept = "";
  for (let start = 0, end; start < stack.length; start = end) {
    end = indexOf(stack, "\n", start + 1);
    if (end < 0) end = stack.length;
    const line = slice(stack, start, end);
    if (!matches(GUEST_FRAME, line)) kept += line;
  }
  return kept;
}

export function lossyJson(value: unknown): string | undefined {
  try {
    return stringify(value);
  } catch (error) {
    throw errorText(error);
  }
}

export const asJson = (value: unknown): string => checkedJson(lossyJson(value));

export function checkedJson(json: string | undefined): string {
  const fault = json === undefined ? "expected value at line 1 column 1" : findJsonFault(json);
  if (json !== undefined && fault === undefined) return json;
  throw `failed to serialize JavaScript value: ${fault}`;
}
