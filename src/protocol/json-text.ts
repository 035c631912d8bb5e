// A strict reader of JSON envelopes. `JSON.parse` accepts repeated keys and lone surrogates, and
// builds whatever it is given. This builds only the envelope, and leaves each payload as text.
import { ownSlice } from "../plumbing/strings.js";

/** Twice what a cell may send, so that any value of its can come back inside an envelope. */
const MAX_DEPTH = 256;
/** Values outside payloads, in either protocol. It allows for tens of thousands of tools. */
export const MAX_ENVELOPE_VALUES = 500_000;

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const SCALAR = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;
/** It takes the plain text that follows too, which in a long string is faster than a loop. */
const ESCAPE =
  /\\(?:["\\/bfnrt]|u(?:(?![dD][89a-fA-F])[\da-fA-F]{4}|[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}))[ !#-[\]-\uffff]*/y;

/** The peer broke the protocol. The message never quotes what the peer sent. */
export class ProtocolError extends Error {}

/** Which members of an envelope stay text. The outermost object's members have depth 1. */
export type IsPayload = (key: string, depth: number) => boolean;

class Reader {
  readonly #text: string;
  #index = 0;
  #valuesLeft: number;

  constructor(text: string, maxValues = 0) {
    this.#text = text;
    this.#valuesLeft = maxValues;
  }

  read(depth: number, isPayload: IsPayload): unknown {
    if (this.#valuesLeft-- === 0) throw new ProtocolError("too many fields");
    if (this.#open(OPEN_ARRAY, depth)) {
      const items: unknown[] = [];
      if (this.#take(CLOSE_ARRAY)) return items;
      do items.push(this.read(depth + 1, isPayload));
      while (this.#hasMore(CLOSE_ARRAY));
      return items;
    }
    if (!this.#open(OPEN_OBJECT, depth)) return this.#readScalar(depth);
    const members: Record<string, unknown> = {};
    if (this.#take(CLOSE_OBJECT)) return members;
    do {
      const key = this.#readScalar(depth);
      if (typeof key !== "string" || !this.#take(COLON)) throw notJson();
      // No message has a `__proto__` field, and assigning one would hide it.
      if (Object.hasOwn(members, key) || key === "__proto__") {
        throw new ProtocolError("duplicate field");
      }
      members[key] = isPayload(key, depth + 1)
        ? this.#readText(depth + 1)
        : this.read(depth + 1, isPayload);
    } while (this.#hasMore(CLOSE_OBJECT));
    return members;
  }

  skip(depth: number): void {
    const code = this.#peek();
    if (code === QUOTE) return this.#skipString();
    if (code !== OPEN_ARRAY && code !== OPEN_OBJECT) return this.#skipMatch(SCALAR);
    const close = code === OPEN_ARRAY ? CLOSE_ARRAY : CLOSE_OBJECT;
    this.#open(code, depth);
    if (this.#take(close)) return;
    do {
      if (code === OPEN_OBJECT) this.#skipKey();
      this.skip(depth + 1);
    } while (this.#hasMore(close));
  }

  end(): void {
    if (!Number.isNaN(this.#peek())) throw notJson();
  }

  #readScalar(depth: number): unknown {
    const code = this.#peek();
    if (code === OPEN_ARRAY || code === OPEN_OBJECT) throw notJson();
    const start = this.#index;
    this.skip(depth);
    return JSON.parse(this.#text.slice(start, this.#index));
  }

  #readText(depth: number): string {
    this.#peek();
    const start = this.#index;
    this.skip(depth);
    return ownSlice(this.#text, start, this.#index);
  }

  #skipKey(): void {
    if (this.#peek() !== QUOTE) throw notJson();
    this.#skipString();
    if (!this.#take(COLON)) throw notJson();
  }

  #skipString(): void {
    const text = this.#text;
    let index = this.#index + 1;
    for (let code; (code = text.charCodeAt(index)) !== QUOTE;) {
      if (code === BACKSLASH) index = endOfMatch(ESCAPE, text, index);
      else if (code >= 0x20) index++;
      else throw notJson();
    }
    this.#index = index + 1;
  }

  #skipMatch(pattern: RegExp): void {
    this.#index = endOfMatch(pattern, this.#text, this.#index);
  }

  #open(bracket: number, depth: number): boolean {
    if (!this.#take(bracket)) return false;
    if (depth >= MAX_DEPTH) throw new ProtocolError("recursion limit exceeded");
    return true;
  }

  #hasMore(close: number): boolean {
    if (this.#take(COMMA)) return true;
    if (this.#take(close)) return false;
    throw notJson();
  }

  #take(code: number): boolean {
    if (this.#peek() !== code) return false;
    this.#index++;
    return true;
  }

  /** The next character that is not white space, or NaN at the end. */
  #peek(): number {
    for (; ; this.#index++) {
      const code = this.#text.charCodeAt(this.#index);
      if (code !== 0x20 && code !== 0x0a && code !== 0x0d && code !== 0x09) return code;
    }
  }
}

function endOfMatch(pattern: RegExp, text: string, index: number): number {
  pattern.lastIndex = index;
  if (!pattern.test(text)) throw notJson();
  return pattern.lastIndex;
}

const notJson = () => new ProtocolError("invalid JSON, or a lone surrogate");

/** Each payload is checked to be JSON, and takes its place in the result as a string of its text. */
export function parseEnvelope(text: string, isPayload: IsPayload, maxValues = Infinity): unknown {
  const reader = new Reader(text, maxValues);
  const envelope = reader.read(0, isPayload);
  reader.end();
  return envelope;
}

/** Throws unless the text is one JSON value that Codex's parser would take. */
export function checkJson(text: string): void {
  const reader = new Reader(text);
  reader.skip(0);
  reader.end();
}
