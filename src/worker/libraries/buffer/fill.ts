// Fills a range with a byte, or with the bytes of a text or a view over and over.
import { checkedOffset, refuse, refuseType } from "./arguments.js";
import { type Encoding, encodingNamed, utf8 } from "./encodings.js";

export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

function patternOf(value: unknown, encoding: Encoding): Uint8Array | number {
  if (ArrayBuffer.isView(value)) return bytesOf(value);
  return typeof value === "string" && value ? encoding.encode(value, Infinity) : Number(value);
}

export function fill(
  bytes: Uint8Array,
  value: unknown,
  offset: unknown,
  end: unknown,
  name: unknown,
): void {
  let encoding = utf8;
  if (typeof value === "string") {
    if (offset === undefined || typeof offset === "string") [name, offset] = [offset, undefined];
    else if (typeof end === "string") [name, end] = [end, undefined];
    if (typeof (name ??= "") !== "string") refuseType("encoding", "a string", name);
    encoding = encodingNamed(name || undefined);
  }
  const { length } = bytes;
  const from = checkedOffset(offset, "offset", 0);
  const to = offset === undefined ? length : checkedOffset(end, "end", length, length);
  if (from >= to) return;
  const pattern = patternOf(value, encoding);
  if (typeof pattern === "number") {
    Uint8Array.prototype.fill.call(bytes, pattern, from, to);
    return;
  }
  if (pattern.length === 0) {
    refuse(TypeError, "ERR_INVALID_ARG_VALUE", "The argument 'value' has no bytes to fill with");
  }
  const range = bytesOf(bytes).subarray(from, to);
  range.set(pattern.subarray(0, range.length));
  for (let done = pattern.length; done < range.length; done *= 2) range.copyWithin(done, 0, done);
}
