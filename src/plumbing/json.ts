// The one strict reader of JSON. `JSON.parse` hides repeated keys, accepts lone surrogates, builds
// whatever it is given, and quotes the text in its errors.
import { ownSlice } from "./strings.js";

/** Twice what a cell may send, so that any value of its can come back inside an envelope. */
const MAX_DEPTH = 256;

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const SCALAR = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;
/** It takes the plain text that follows too, which in a long string is faster than a loop. */
const ESCAPE =
  /\\(?:["\\/bfnrt]|u(?:(?![dD][89a-fA-F])[\da-fA-F]{4}|[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}))[ !#-[\]-\uffff]*/y;

const DOCUMENT_ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;

/** The message never quotes the text. */
export class JsonError extends Error {}

/** Which members of an envelope stay text. The outermost object's members have depth 1. */
export type IsPayload = (key: string, depth: number) => boolean;

export interface DocumentOptions {
  /** Told of each repeated key, with the keys that lead to it. If it returns, the last value wins. */
  onRepeat(path: (string | number)[], offset: number): void;
}

class Reader {
  readonly #text: string;
  /** Undefined for text from the wire, which must be fit for Codex's parser too. */
  readonly #document: DocumentOptions | undefined;
  readonly #escape: RegExp;
  readonly #path: (string | number)[] = [];
  #index = 0;
  #valuesLeft: number;

  constructor(text: string, maxValues: number, document?: DocumentOptions) {
    this.#text = text;
    this.#valuesLeft = maxValues;
    this.#document = document;
    this.#escape = document ? DOCUMENT_ESCAPE : ESCAPE;
  }

  read(depth: number, isPayload: IsPayload): unknown {
    if (this.#valuesLeft-- === 0) throw new JsonError("too many fields");
    if (this.#open(OPEN_ARRAY, depth)) {
      const items: unknown[] = [];
      if (this.#take(CLOSE_ARRAY)) return items;
      do {
        this.#path[depth] = items.length;
        items.push(this.read(depth + 1, isPayload));
      } while (this.#hasMore(CLOSE_ARRAY));
      return items;
    }
    if (!this.#open(OPEN_OBJECT, depth)) return this.#readScalar(depth);
    const members: Record<string, unknown> = {};
    if (this.#take(CLOSE_OBJECT)) return members;
    do {
      const key = this.#readScalar(depth);
      if (typeof key !== "string" || !this.#take(COLON)) throw this.#notJson();
      this.#path[depth] = key;
      if (Object.hasOwn(members, key) || key === "__proto__") this.#admit(members, key, depth);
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
    if (!Number.isNaN(this.#peek())) throw this.#notJson();
  }

  /** For a repeated key, and for `__proto__`, which no message has and assigning would hide. */
  #admit(members: object, key: string, depth: number): void {
    if (!this.#document) throw new JsonError("duplicate field");
    if (Object.hasOwn(members, key)) {
      return this.#document.onRepeat(this.#path.slice(0, depth + 1), this.#index);
    }
    Object.defineProperty(members, key, { writable: true, enumerable: true, configurable: true });
  }

  #readScalar(depth: number): unknown {
    const code = this.#peek();
    if (code === OPEN_ARRAY || code === OPEN_OBJECT) throw this.#notJson();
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
    if (this.#peek() !== QUOTE) throw this.#notJson();
    this.#skipString();
    if (!this.#take(COLON)) throw this.#notJson();
  }

  #skipString(): void {
    const text = this.#text;
    let index = this.#index + 1;
    for (let code; (code = text.charCodeAt(index)) !== QUOTE;) {
      if (code === BACKSLASH) index = this.#endOfMatch(this.#escape, index);
      else if (code >= 0x20) index++;
      else throw this.#notJson(index);
    }
    this.#index = index + 1;
  }

  #skipMatch(pattern: RegExp): void {
    this.#index = this.#endOfMatch(pattern, this.#index);
  }

  #endOfMatch(pattern: RegExp, index: number): number {
    pattern.lastIndex = index;
    if (!pattern.test(this.#text)) throw this.#notJson(index);
    return pattern.lastIndex;
  }

  #open(bracket: number, depth: number): boolean {
    if (!this.#take(bracket)) return false;
    if (depth >= MAX_DEPTH && !this.#document) throw new JsonError("recursion limit exceeded");
    return true;
  }

  #hasMore(close: number): boolean {
    if (this.#take(COMMA)) return true;
    if (this.#take(close)) return false;
    throw this.#notJson();
  }

  #take(code: number): boolean {
    if (this.#peek() !== code) return false;
    this.#index++;
    return true;
  }

  /** The next character that is not white space, or NaN at the end. */
  #peek(): number {
    const code = this.#text.charCodeAt(this.#index);
    return code > 0x20 ? code : this.#skipSpace();
  }

  #skipSpace(): number {
    for (;;) {
      const code = this.#text.charCodeAt(this.#index);
      if (code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09) this.#index++;
      else return code;
    }
  }

  #notJson(index = this.#index): JsonError {
    if (!this.#document) return new JsonError("invalid JSON, or a lone surrogate");
    const { line, column } = placeOf(this.#text, index);
    const found = index < this.#text.length ? "character" : "end";
    return new JsonError(`unexpected ${found} (${line}:${column})`);
  }
}

/** Both are counted from 1. */
export function placeOf(text: string, offset: number): { line: number; column: number } {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return { line: lines.length, column: (lines.at(-1) ?? "").length + 1 };
}

/** Reads what a person may have written. An error gives the line and column. */
export function parseDocument(text: string, options: DocumentOptions): unknown {
  const reader = new Reader(text, Infinity, options);
  const value = reader.read(0, () => false);
  reader.end();
  return value;
}

/** Each payload is checked to be JSON, and takes its place in the result as a string of its text. */
export function parseEnvelope(text: string, isPayload: IsPayload, maxValues = Infinity): unknown {
  const reader = new Reader(text, maxValues);
  const envelope = reader.read(0, isPayload);
  reader.end();
  return envelope;
}

/** Throws unless the text is one JSON value that Codex's parser would take, `depth` levels down. */
export function checkJson(text: string, depth = 0): void {
  const reader = new Reader(text, 0);
  reader.skip(depth);
  reader.end();
}
