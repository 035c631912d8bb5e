// Checks JSON text for what `JSON.parse` lets through, and cuts out payloads as they were written.

/** Twice what a cell may send, so that any value of its can come back inside an envelope. */
const MAX_DEPTH = 256;
const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const SURROGATE_ESCAPE = /\\u[dD][89a-fA-F]/;
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]|(ud[89a-f])|.)/gi;

/** The peer broke the protocol. The message never quotes what the peer sent. */
export class ProtocolError extends Error {}

/** Which members of an envelope stay text. The outermost object's members have depth 1. */
export type IsPayload = (key: string, depth: number) => boolean;

/**
 * Parses an envelope, refusing repeated keys, lone surrogates and deep nesting. Each payload is
 * checked to be JSON, and takes its place in the result as a string of its text.
 */
export function parseEnvelope(text: string, isPayload: IsPayload): unknown {
  refuseLoneSurrogates(text);
  const payloads: string[] = [];
  const keysByDepth: Set<string>[] = [];
  let envelope = "";
  let copied = 0;
  let lastString = "";
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) {
      lastString = text.slice(index, (index = endOfString(text, index)) + 1);
    } else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (keysByDepth.push(new Set()) > MAX_DEPTH) throw tooDeep();
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      keysByDepth.pop();
    } else if (code === COLON) {
      const key = lastString.includes("\\") ? String(parse(lastString)) : lastString.slice(1, -1);
      const keys = keysByDepth.at(-1);
      if (!keys) throw notJson();
      if (keys.has(key)) throw new ProtocolError("duplicate field");
      keys.add(key);
      if (!isPayload(key, keysByDepth.length)) continue;
      const end = endOfValue(text, index + 1, keysByDepth.length);
      envelope += `${text.slice(copied, index + 1)}${payloads.length}`;
      payloads.push(text.slice(index + 1, end));
      copied = end;
      index = end - 1;
    }
  }
  const value = parse(envelope + text.slice(copied));
  for (const payload of payloads) parse(payload);
  if (payloads.length > 0) restore(value, 1, isPayload, payloads);
  return value;
}

/** Throws unless the text is one JSON value that Codex's parser would take. */
export function checkJson(text: string): void {
  refuseLoneSurrogates(text);
  if (endOfValue(text, 0, 0) < text.length) throw notJson();
  parse(text);
}

function restore(value: unknown, depth: number, isPayload: IsPayload, payloads: string[]): void {
  if (typeof value !== "object" || value === null) return;
  for (const [key, member] of Object.entries(value)) {
    if (Array.isArray(value) || !isPayload(key, depth))
      restore(member, depth + 1, isPayload, payloads);
    else Reflect.set(value, key, payloads[Number(member)]?.trim());
  }
}

/** The index of the comma or bracket that ends the value at `start`. */
function endOfValue(text: string, start: number, outerDepth: number): number {
  let depth = 0;
  for (let index = start; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) index = endOfString(text, index);
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (outerDepth + ++depth > MAX_DEPTH) throw tooDeep();
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      if (depth-- === 0) return index;
    } else if (code === COMMA && depth === 0) return index;
  }
  return text.length;
}

function endOfString(text: string, start: number): number {
  for (let end = start; ;) {
    end = text.indexOf('"', end + 1);
    if (end < 0) throw notJson();
    let backslashes = 0;
    while (text.charCodeAt(end - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
}

function refuseLoneSurrogates(text: string): void {
  if (!SURROGATE_ESCAPE.test(text)) return;
  for (const [, lone] of text.matchAll(ESCAPE)) {
    if (lone) throw new ProtocolError("lone surrogate in a hex escape");
  }
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw notJson();
  }
}

const notJson = () => new ProtocolError("invalid JSON");
const tooDeep = () => new ProtocolError("recursion limit exceeded");
