// The methods that convert, copy and show a Buffer.
import type { inspect } from "../console/inspect.js";
import { checkedOffset, refuse, refuseType, within } from "./arguments.js";
import { encodingNamed, ENCODINGS } from "./encodings.js";
import { bytesOf, fill } from "./fill.js";

const MOST_BYTES_SHOWN = 50;
/** Listing the keys of a longer Buffer could take all of the cell's memory. */
const MOST_INDEXES_SEARCHED = 10_000;

function decode(bytes: Uint8Array, name: unknown, start: unknown, end: unknown): string {
  const { length } = bytes;
  const clamp = (at: unknown) => Math.min(Math.max(Math.trunc(Number(at)) || 0, 0), length);
  const [from, to] = [clamp(start), end === undefined ? length : clamp(end)];
  if (from >= to) return "";
  return encodingNamed(name).decode(to - from < length ? bytes.subarray(from, to) : bytes);
}

function write(bytes: Uint8Array, text: unknown, offset: unknown, length: unknown, name: unknown) {
  const start = checkedOffset(offset, "offset", 0, bytes.length);
  const most = checkedOffset(length, "length", bytes.length, bytes.length);
  const encoding = encodingNamed(name || undefined);
  if (typeof text !== "string") refuseType("string", "a string", text);
  const encoded = encoding.encode(text, Math.min(most, bytes.length - start));
  bytes.set(encoded, start);
  return encoded.length;
}

/** `copy` rounds its offsets, where the other methods refuse a fraction. */
function copyOffset(value: unknown, name: string, most = Infinity): number {
  const offset = Math.floor(Number(value));
  return within(Number.isFinite(offset) ? offset : 0, name, 0, most);
}

function swap(bytes: Uint8Array, size: number): Uint8Array {
  if (bytes.length % size > 0) {
    const message = `Buffer size must be a multiple of ${size * 8}-bits`;
    refuse(RangeError, "ERR_INVALID_BUFFER_SIZE", message);
  }
  for (let start = 0; start < bytes.length; start += size) {
    for (let low = start, high = start + size - 1; low < high; low++, high--) {
      const byte = bytes[low] ?? 0;
      bytes[low] = bytes[high] ?? 0;
      bytes[high] = byte;
    }
  }
  return bytes;
}

function toString(this: Uint8Array, encoding?: unknown, start?: unknown, end?: unknown): string {
  return decode(this, encoding, start, end);
}

function show(this: Uint8Array, _depth?: number, _options?: object, showValue?: typeof inspect) {
  const rest = this.length - MOST_BYTES_SHOWN;
  let shown = decode(this, "hex", 0, MOST_BYTES_SHOWN).replace(/..(?!$)/g, "$& ");
  if (rest > 0) shown += ` ... ${rest} more byte${rest > 1 ? "s" : ""}`;
  const named = this.length > MOST_INDEXES_SEARCHED ? [] : Object.keys(this).slice(this.length);
  if (showValue && named.length > 0) {
    const members = Object.fromEntries(named.map((key) => [key, Reflect.get(this, key)]));
    shown += (shown && ", ") + showValue(members, { breakLength: Infinity }).slice(2, -2);
  }
  return `<${this.constructor.name} ${shown}>`;
}

/** Node does not document these, such as `utf8Slice` and `utf8Write`, but packages call them. */
const BY_ENCODING = Object.keys(ENCODINGS).flatMap((name) =>
  Object.entries({
    [`${name}Slice`](this: Uint8Array, start?: unknown, end?: unknown) {
      return decode(this, name, start, end);
    },
    [`${name}Write`](this: Uint8Array, text?: unknown, offset?: unknown, length?: unknown) {
      return write(this, text, offset, length, name);
    },
  }),
);

export const METHODS = {
  ...Object.fromEntries(BY_ENCODING),
  toString,
  toLocaleString: toString,
  inspect: show,
  [Symbol.for("nodejs.util.inspect.custom")]: show,

  toJSON(this: Uint8Array) {
    return { type: "Buffer", data: Array.from(this) };
  },
  write(this: Uint8Array, text: unknown, offset?: unknown, length?: unknown, encoding?: unknown) {
    if (offset === undefined) return write(this, text, 0, undefined, undefined);
    if (typeof offset === "string" && length === undefined) {
      return write(this, text, 0, undefined, offset);
    }
    if (typeof length === "string") return write(this, text, offset, undefined, length);
    return write(this, text, offset, length, encoding);
  },
  fill(this: Uint8Array, value: unknown, offset?: unknown, end?: unknown, encoding?: unknown) {
    fill(this, value, offset, end, encoding);
    return this;
  },
  copy(this: Uint8Array, target: unknown, targetStart?: unknown, start?: unknown, end?: unknown) {
    if (!ArrayBuffer.isView(target)) refuseType("target", "a Buffer or Uint8Array", target);
    const at = copyOffset(targetStart, "targetStart");
    const from = copyOffset(start, "sourceStart", this.length);
    const to = end === undefined ? this.length : copyOffset(end, "sourceEnd");
    const count = Math.min(to - from, this.length - from, target.byteLength - at);
    if (count <= 0) return 0;
    const into = target instanceof Uint8Array ? target : bytesOf(target);
    into.set(count < this.length ? this.subarray(from, from + count) : this, at);
    return count;
  },
  /** A view, where that of a Uint8Array is a copy. */
  slice(this: Uint8Array, start?: number, end?: number) {
    return this.subarray(start, end);
  },
  swap16(this: Uint8Array) {
    return swap(this, 2);
  },
  swap32(this: Uint8Array) {
    return swap(this, 4);
  },
  swap64(this: Uint8Array) {
    return swap(this, 8);
  },
};
