// `text(result)` leaves out an MCP result's `content` when that only repeats `structuredContent`.
import {
  hasOwn,
  isArray,
  isObject,
  keys,
  parse,
  stringify,
  weakSetAdd,
  weakSetHas,
} from "../intrinsics.js";

const mcpResults = new WeakSet<object>();

export function markMcpResult(result: unknown): void {
  if (isObject(result)) weakSetAdd(mcpResults, result);
}

/** `text` is the whole value's. */
export function asConciseText(value: unknown, text: string): string {
  if (!isObject(value) || !weakSetHas(mcpResults, value)) return text;
  const copy = tryParse(text);
  if (!isObject(copy) || !repeatsItself(copy)) return text;
  delete copy.content;
  return stringify(copy);
}

function repeatsItself({ isError, content, structuredContent }: Record<string, unknown>): boolean {
  if (isError !== undefined && isError !== false) return false;
  if (structuredContent === undefined || structuredContent === null) return false;
  const block: unknown = isArray(content) && content.length === 1 ? content[0] : undefined;
  return (
    isObject(block) &&
    keys(block).length === 2 &&
    block.type === "text" &&
    typeof block.text === "string" &&
    isSameJson(tryParse(block.text), structuredContent)
  );
}

function tryParse(text: string): unknown {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

function isSameJson(a: unknown, b: unknown): boolean {
  if (!isObject(a) || !isObject(b)) return a === b;
  const names = keys(a);
  if (isArray(a) !== isArray(b) || names.length !== keys(b).length) return false;
  for (let index = 0, name; (name = names[index]) !== undefined; index++) {
    if (!hasOwn(b, name) || !isSameJson(a[name], b[name])) return false;
  }
  return true;
}
