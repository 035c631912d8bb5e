// Finds replies in output that is not one message to a line, such as `loading...{"jsonrpc":…}`.
import { isRecord } from "../plumbing/schema.js";

const MESSAGE_START = /\{\s*["'](?:jsonrpc|id|result|error)["']/g;
const REPLY_KEY = /["'](?:result|error)["']\s*:/;
const REQUEST_KEY = /["'](?:method|params)["']/;
const ID = /["']id["']\s*:\s*["']?(\d+)/g;

export function parseOrUndefined(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** A line of a JSON log may have an `id` and an `error` too, but it has other keys beside them. */
export function isReply(value: unknown): value is Record<string, unknown> {
  if (!isRecord(value) || "method" in value) return false;
  if ("jsonrpc" in value) return true;
  const keys = Object.keys(value);
  return "id" in value && keys.length > 1 && keys.every((key) => /^(id|result|error)$/.test(key));
}

/** The index after the brace that closes the one at `start`, if there is one. */
function endOfObject(text: string, start: number, limit: number): number | undefined {
  let [depth, isInString] = [0, false];
  for (let at = start; at < limit; at++) {
    const character = text[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === "\\" ? 1 : 0;
    else if (character === "{") depth++;
    else if (character === "}" && --depth === 0) return at + 1;
  }
  return undefined;
}

/** Each piece that starts like a message, and may be unfinished. None is inside another. */
export function* findObjects(text: string): Generator<string> {
  const start = new RegExp(MESSAGE_START);
  for (let match; (match = start.exec(text));) {
    const { 0: opening, index } = match;
    // Behind other text, an object that its line does not finish is a log that was cut short.
    const maySpanLines = index === 0 || text[index - 1] === "\n" || opening.includes("\n");
    const limit = (!maySpanLines && text.indexOf("\n", index) + 1) || text.length;
    const end = endOfObject(text, index, limit);
    start.lastIndex = end ?? limit;
    if (end !== undefined || maySpanLines) yield text.slice(index, start.lastIndex);
  }
}

/** The ids in a piece that is not JSON, or undefined if it was not meant as a reply. */
export function idsOfBrokenReply(piece: string): string[] | undefined {
  if (!/^\{\s*"(?:result|error)"|["']jsonrpc["']/.test(piece)) return undefined;
  const ids = Array.from(piece.matchAll(ID), ([, id = ""]) => id);
  const isCutAfterId = ids.length > 0 && !REQUEST_KEY.test(piece);
  return REPLY_KEY.test(piece) || isCutAfterId ? ids : undefined;
}
