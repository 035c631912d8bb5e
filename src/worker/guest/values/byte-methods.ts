// Uint8Array's hex and base64 methods, which Codex's V8 has. Node 24's V8 keeps its own behind a
// flag, because they are unfinished: `toHex` gives wrong digits there.
import {
  apply,
  get,
  getPrototypeOf,
  isObject,
  NativeTypeError,
  NativeUint8Array,
  table,
} from "../intrinsics.js";
import {
  BASE64,
  BASE64_URL,
  decodeBase64,
  decodeHex,
  encodeBase64,
  encodeHex,
  type LastChunkHandling,
} from "./byte-codecs.js";

const typedArray: object = Object.getPrototypeOf(Uint8Array.prototype);
const original = (key: PropertyKey) => Object.getOwnPropertyDescriptor(typedArray, key);
const getters = Object.create(null, {
  kind: { ...original(Symbol.toStringTag) },
  length: { ...original("length") },
  buffer: { ...original("buffer") },
  offset: { ...original("byteOffset") },
});
// oxlint-disable-next-line typescript/unbound-method -- `apply` gives it its receiver
const { at } = Uint8Array.prototype;

const kindOf = (self: unknown): unknown => get(getters, "kind", self);
const lengthOf = (self: Uint8Array): number => get(getters, "length", self);
const bufferOf = (self: Uint8Array): ArrayBuffer => get(getters, "buffer", self);

const isBytes = (value: unknown): value is Uint8Array => kindOf(value) === "Uint8Array";

/** A plain view of the same bytes, if the value is of a subclass of Uint8Array such as `Buffer`. */
export function plainViewOf(value: unknown): Uint8Array | undefined {
  if (!isBytes(value) || getPrototypeOf(value) === NativeUint8Array.prototype) return undefined;
  return new NativeUint8Array(bufferOf(value), get(getters, "offset", value), lengthOf(value));
}

function refuse(message: string): never {
  throw new NativeTypeError(message);
}

function checkBytes(self: unknown): asserts self is Uint8Array {
  if (!isBytes(self)) refuse("The receiver must be a Uint8Array");
}

function checkText(text: unknown): asserts text is string {
  if (typeof text !== "string") refuse("The input must be a string");
}

/** Asked after the options are read, since their getters may detach or shrink the buffer. */
function usableLength(bytes: Uint8Array): number {
  apply(at, bytes, [0]); // It throws if either has happened.
  return lengthOf(bytes);
}

function optionOf(options: unknown = table(), name: string, fallback?: string): unknown {
  if (!isObject(options) && typeof options !== "function") refuse("The options must be an object");
  const value: unknown = get(options, name);
  return value === undefined ? fallback : value;
}

function digitsOf(options: unknown): string {
  const alphabet = optionOf(options, "alphabet", "base64");
  if (alphabet === "base64") return BASE64;
  return alphabet === "base64url" ? BASE64_URL : refuse('alphabet must be "base64" or "base64url"');
}

function lastChunkOf(options: unknown): LastChunkHandling {
  const value = optionOf(options, "lastChunkHandling", "loose");
  if (value === "loose" || value === "strict" || value === "stop-before-partial") return value;
  return refuse('lastChunkHandling must be "loose", "strict" or "stop-before-partial"');
}

/* oxlint-disable typescript/no-useless-default-assignment -- it gives the standard's `length` */
const STATICS = {
  fromHex(text: unknown) {
    checkText(text);
    const bytes = new NativeUint8Array(text.length >> 1);
    decodeHex(text, bytes, Infinity);
    return bytes;
  },
  fromBase64(text: unknown, options: unknown = undefined) {
    checkText(text);
    const digits = digitsOf(options);
    const lastChunk = lastChunkOf(options);
    const bytes = new NativeUint8Array((text.length * 3) >> 2);
    const { written } = decodeBase64(text, bytes, Infinity, digits, lastChunk);
    if (written === lengthOf(bytes)) return bytes;
    return new NativeUint8Array(new NativeUint8Array(bufferOf(bytes), 0, written));
  },
};

const METHODS = {
  toHex(this: unknown) {
    checkBytes(this);
    return encodeHex(this, usableLength(this));
  },
  toBase64(this: unknown, options: unknown = undefined) {
    checkBytes(this);
    const digits = digitsOf(options);
    const pads = !optionOf(options, "omitPadding");
    return encodeBase64(this, usableLength(this), digits, pads);
  },
  setFromHex(this: unknown, text: unknown) {
    checkBytes(this);
    checkText(text);
    return decodeHex(text, this, usableLength(this));
  },
  setFromBase64(this: unknown, text: unknown, options: unknown = undefined) {
    checkBytes(this);
    checkText(text);
    const digits = digitsOf(options);
    const lastChunk = lastChunkOf(options);
    return decodeBase64(text, this, usableLength(this), digits, lastChunk);
  },
};

function define(owner: object, methods: Record<string, unknown>): void {
  for (const name in methods) {
    const value = methods[name];
    Object.defineProperty(owner, name, { value, writable: true, configurable: true });
  }
}

export function addByteMethods(): void {
  if (Object.hasOwn(Uint8Array, "fromBase64")) return;
  define(Uint8Array, STATICS);
  define(Uint8Array.prototype, METHODS);
}
