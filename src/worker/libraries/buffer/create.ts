// The static functions of `Buffer`.
import { isObject } from "../../guest/intrinsics.js";
import {
  checkedBytes,
  checkedNumber,
  checkedOffset,
  refuseBounds,
  refuseType,
  within,
} from "./arguments.js";
import { encodingNamed, findEncoding, utf8 } from "./encodings.js";
import { bytesOf, fill } from "./fill.js";
import { compare } from "./search.js";

/** The class of every Buffer. `Buffer` shares its prototype. */
export class Bytes extends Uint8Array {}

const allocate = (size: unknown): Bytes => new Bytes(within(checkedNumber(size, "size"), "size"));

function viewOf(buffer: ArrayBuffer, offset: unknown, length: unknown): Bytes {
  const start = Number(offset) || 0;
  const room = buffer.byteLength - start;
  if (room < 0) refuseBounds("offset");
  if (length === undefined) return new Bytes(buffer, start);
  const count = Math.max(Number(length) || 0, 0);
  return count > room ? refuseBounds("length") : new Bytes(buffer, start, count);
}

function copyOf(items: ArrayLike<number>): Bytes {
  const bytes = new Bytes(typeof items.length === "number" && items.length > 0 ? items.length : 0);
  if (bytes.length > 0) bytes.set(items);
  return bytes;
}

const isList = (value: Record<PropertyKey, unknown>): value is typeof value & ArrayLike<number> =>
  value.length !== undefined || value.buffer instanceof ArrayBuffer;

/** Not a method, since jsonata calls it with `new`. */
function from(value: unknown, encodingOrOffset?: unknown, length?: unknown): Bytes {
  if (typeof value === "string") {
    const name = (typeof encodingOrOffset === "string" && encodingOrOffset) || undefined;
    return new Bytes(encodingNamed(name).encode(value, Infinity));
  }
  if (value instanceof ArrayBuffer) return viewOf(value, encodingOrOffset, length);
  if (isObject(value)) {
    const inner: unknown = value.valueOf?.();
    if (inner !== value && (typeof inner === "string" || isObject(inner))) {
      return from(inner, encodingOrOffset, length);
    }
    if (isList(value)) return copyOf(value);
    if (value.type === "Buffer" && Array.isArray(value.data)) return copyOf(value.data);
    const convert = value[Symbol.toPrimitive];
    const text: unknown = typeof convert === "function" && convert.call(value, "string");
    if (typeof text === "string") return from(text, encodingOrOffset);
  }
  return refuseType("value", "a string, Buffer, ArrayBuffer, array or array-like object", value);
}

export const STATICS = {
  poolSize: 8192,
  from,
  of: (...items: number[]): Bytes => new Bytes(items),
  allocUnsafe: allocate,
  allocUnsafeSlow: allocate,

  alloc(this: void, size: unknown, value?: unknown, encoding?: unknown): Bytes {
    const bytes = allocate(size);
    if (value !== undefined && bytes.length > 0) fill(bytes, value, 0, bytes.length, encoding);
    return bytes;
  },

  copyBytesFrom(view: unknown, offset?: unknown, length?: unknown): Bytes {
    if (!ArrayBuffer.isView(view) || !("BYTES_PER_ELEMENT" in view)) {
      refuseType("view", "a typed array", view);
    }
    if (view.byteLength === 0) return new Bytes();
    const size = Number(view.BYTES_PER_ELEMENT);
    const start = checkedOffset(offset, "offset", 0) * size;
    if (start >= view.byteLength) return new Bytes();
    const end = start + checkedOffset(length, "length", Infinity) * size;
    return new Bytes(bytesOf(view).subarray(start, end));
  },

  concat(list: unknown, length?: unknown): Bytes {
    if (!Array.isArray(list)) refuseType("list", "an array", list);
    if (list.length === 0) return new Bytes();
    const wanted = length === undefined ? undefined : checkedOffset(length, "length", 0);
    const parts = Array.from(list, (part, index) => checkedBytes(part, `list[${index}]`));
    const bytes = new Bytes(wanted ?? parts.reduce((sum, part) => sum + part.length, 0));
    let at = 0;
    for (const part of parts) {
      const room = bytes.length - at;
      bytes.set(part.length > room ? part.subarray(0, room) : part, at);
      at += Math.min(part.length, room);
    }
    return bytes;
  },

  byteLength(value: unknown, encoding?: unknown): number {
    if (typeof value === "string") return (findEncoding(encoding) ?? utf8).byteLength(value);
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return value.byteLength;
    return refuseType("string", "a string, Buffer or ArrayBuffer", value);
  },

  compare: (one: unknown, other: unknown): number =>
    compare(checkedBytes(one, "buf1"), checkedBytes(other, "buf2")),
  isBuffer: (value: unknown): boolean => value instanceof Bytes,
  isEncoding: (name: unknown): boolean => typeof name === "string" && !!findEncoding(name),
};
