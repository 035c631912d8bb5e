// The application's side of the values that cross to and from a cell. No value may exhaust the
// application's heap, as it is written or as it is read.
import { getHeapStatistics } from "node:v8";
import { SealrunError } from "../contract/errors.js";
import { RULES, type RuleSet } from "../contract/rules.js";
import { endOfString } from "../plumbing/exact-numbers.js";
import { type Platform, type Room, ValueCodec, type ValueRules } from "./codec.js";

/** A value was refused for its size. */
export class TooLarge extends SealrunError {
  constructor(subject: string) {
    super("limit_exceeded", `${subject} is too large`);
  }
}

/** `JSON.stringify` overflows the stack at about 2,700 levels when it has a replacer. */
const MOST_DEPTH = 2000;

/** A Buffer's `toJSON` makes an array, which takes this many times its size in the heap. */
const BUFFER_JSON_GROWTH = 4;

/** Copies the holder if `change` gives any of its byte arrays back as another. */
function mapBytes(holder: object, change: (bytes: ArrayBufferView) => unknown): object {
  let copy: object | undefined;
  for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
    const member: unknown = Reflect.get(holder, key);
    const changed = ArrayBuffer.isView(member) ? change(member) : undefined;
    if (changed === undefined) continue;
    Reflect.set((copy ??= Array.isArray(holder) ? [...holder] : { ...holder }), key, changed);
  }
  return copy ?? holder;
}

const platformFor = (rules: ValueRules): Platform => ({
  toBase64: (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64"),
  // A copy, since a small Buffer is a view of memory that others share.
  fromBase64: (text) => new Uint8Array(Buffer.from(text, "base64")),
  prepare: (holder, room) =>
    mapBytes(holder, (bytes) => {
      if (rules === "lossy" && bytes.byteLength * BUFFER_JSON_GROWTH > room.length) {
        room.exceed("length");
      }
      if (rules === "lossy" || !Buffer.isBuffer(bytes)) return undefined;
      return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
    }),
});

export function encodeValue(value: unknown, subject: string, rules: ValueRules, most = Infinity) {
  const exceed = (): never => {
    throw new TooLarge(subject);
  };
  const room: Room = { length: most, objects: Infinity, depth: MOST_DEPTH, exceed };
  return new ValueCodec(rules, platformFor(rules)).encode(value, subject, room);
}

/** Throws a `TypeError` for a value that JSON would lose any of. */
export function storedJson(value: unknown, key: string): string {
  const subject = `the value for "${key}"`;
  const json = encodeValue(value, subject, "json");
  if (json === "") throw new TypeError(`${subject} cannot be stored as JSON`);
  return json;
}

/** About what V8 needs for each part of a text, besides its characters. A newline starts some bytes. */
const HEAP_BYTES_OF: Partial<Record<string, number>> = {
  "{": 64,
  "[": 64,
  ":": 64,
  ",": 24,
  "\n": 320,
};
/** A key that is a small number makes V8 give its object room for all the indexes below it. */
const INDEX_KEY_BYTES = 256;
const SMALL_BYTES = 2 ** 20;
const HEAP_LIMIT = getHeapStatistics().heap_size_limit;
const MOST_CLAIMED_BYTES = HEAP_LIMIT / 4;

let claimedBytes = 0;

/** Stops counting once it is past `most`. */
function heapBytesOf(text: string, most: number): number {
  let bytes = 0;
  for (let index = 0; index < text.length && bytes <= most; index++) {
    const character = text.charAt(index);
    if (character === '"') {
      const first = text.charAt(index + 1);
      index = endOfString(text, index) - 1;
      if (first >= "0" && first <= "9" && text[index + 1] === ":") bytes += INDEX_KEY_BYTES;
    } else if (character < "-" || character > "9") bytes += HEAP_BYTES_OF[character] ?? 0;
  }
  return bytes;
}

/** Its share of the heap stays claimed until it is disposed of. */
export interface Decoded extends Disposable {
  value: unknown;
}

/**
 * Throws `TooLarge` if the application's heap has no safe room for the value. None may take more than
 * it leaves: whoever gets it is likely to copy it, and other cells need room too.
 */
export function decodeValue(text: string, subject: string): Decoded {
  const left = (MOST_CLAIMED_BYTES - claimedBytes) / 2;
  const bytes = heapBytesOf(text, left);
  const isCrowded = () => getHeapStatistics().used_heap_size + bytes > HEAP_LIMIT / 2;
  if (bytes > left || (bytes > SMALL_BYTES && isCrowded())) throw new TooLarge(subject);
  const value = new ValueCodec("binary", platformFor("binary")).decode(text);
  claimedBytes += bytes;
  return { value, [Symbol.dispose]: () => void (claimedBytes -= bytes) };
}

/** How one cell's calls travel. Under `runCode`, a value's text goes inside a JSON string. */
export interface CallValues {
  rules: RuleSet;
  code: ValueRules | undefined;
}

export function decodeInput(inputJson: string | undefined, { code }: CallValues): Decoded {
  if (inputJson === undefined) return decodeValue("", "the input");
  // A newline in plain JSON, which another host may write, starts no line of bytes.
  const text = code ? String(JSON.parse(inputJson)) : inputJson.replaceAll("\n", " ");
  return decodeValue(text, "the input");
}

export function encodeResult(result: unknown, { rules, code }: CallValues, most?: number): string {
  const valueRules = code ?? (RULES[rules].keepsValues ? "json" : "lossy");
  const text = encodeValue(result, "the tool ran, but its result", valueRules, most);
  return code ? JSON.stringify(text) : text || "null";
}
