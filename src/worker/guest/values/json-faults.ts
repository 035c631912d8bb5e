// JSON that JavaScript can write but Codex cannot read, refused in the words of Codex's parser.
import { charCodeAt, indexOf, matches, slice } from "../intrinsics.js";

const MAX_DEPTH = 127;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SURROGATE_ESCAPE = /\\u[dD][89a-fA-F]/;
const HIGH_ESCAPE = /^\\u[dD][89abAB]/;
const LOW_ESCAPE = /^\\u[dD][c-fC-F]/;
const RESERVED_KEY = /[{,]"\$serde_json::private::(Number|RawValue)":/;

export function findJsonFault(json: string): string | undefined {
  const deep = json.length > MAX_DEPTH ? findExcessDepth(json) : undefined;
  // The first fault in the text is the one reported.
  const shallow = deep === undefined ? json : slice(json, 0, deep);
  const lone = matches(SURROGATE_ESCAPE, shallow) ? findLoneSurrogate(shallow) : undefined;
  if (lone !== undefined) return lone;
  if (deep !== undefined) return at("recursion limit exceeded", json, deep);
  const isReserved = indexOf(json, "$serde_json") >= 0 && matches(RESERVED_KEY, json);
  return isReserved ? "reserved JSON object key" : undefined;
}

function findExcessDepth(json: string): number | undefined {
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const code = charCodeAt(json, index);
    if (code === QUOTE) index = endOfString(json, index);
    else if (code === 0x5b || code === 0x7b) depth++;
    else if (code === 0x5d || code === 0x7d) depth--;
    if (depth > MAX_DEPTH) return index;
  }
  return undefined;
}

function endOfString(json: string, start: number): number {
  for (let end = start; ;) {
    end = indexOf(json, '"', end + 1);
    let backslashes = 0;
    while (charCodeAt(json, end - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
}

function findLoneSurrogate(json: string): string | undefined {
  const leading = "lone leading surrogate in hex escape";
  for (let index = indexOf(json, "\\"); index >= 0; index = indexOf(json, "\\", index + 2)) {
    const escape = slice(json, index, index + 6);
    if (matches(LOW_ESCAPE, escape)) return at(leading, json, index + 5);
    if (!matches(HIGH_ESCAPE, escape)) continue;

    index += 6;
    const next = slice(json, index, index + 6);
    if (matches(LOW_ESCAPE, next)) continue;
    if (slice(next, 0, 2) === "\\u") return at(leading, json, index + 5);
    return at("unexpected end of hex escape", json, next[0] === "\\" ? index + 1 : index);
  }
  return undefined;
}

/** Columns count UTF-8 bytes from 1. */
function at(fault: string, json: string, index: number): string {
  let column = 1;
  for (let each = 0; each < index; each++) {
    const code = charCodeAt(json, each);
    const isHalfOfPair = code >= 0xd800 && code <= 0xdfff;
    column += code < 0x80 ? 1 : code < 0x800 || isHalfOfPair ? 2 : 3;
  }
  return `${fault} at line 1 column ${column}`;
}
