// The methods that compare bytes, and that find some among others.
import { checkedBytes, checkedOffset, refuseType } from "./arguments.js";
import { encodingNamed, findEncoding, ucs2 } from "./encodings.js";

export function compare(one: Uint8Array, other: Uint8Array): number {
  const shared = Math.min(one.length, other.length);
  let at = 0;
  while (at < shared && one[at] === other[at]) at++;
  return Math.sign((one[at] ?? -1) - (other[at] ?? -1));
}

function needleOf(value: unknown, encoding: unknown): Uint8Array {
  if (typeof value === "number") return Uint8Array.of(value);
  if (typeof value === "string") return encodingNamed(encoding).encode(value, Infinity);
  if (value instanceof Uint8Array) return value;
  return refuseType("value", "a number, string, Buffer or Uint8Array", value);
}

function find(
  bytes: Uint8Array,
  direction: 1 | -1,
  value: unknown,
  offset: unknown,
  encoding: unknown,
): number {
  if (typeof offset === "string") [encoding, offset] = [offset, undefined];
  const needle = needleOf(value, encoding);
  // UTF-16 is searched in whole code units.
  const unit = typeof value !== "number" && findEncoding(encoding) === ucs2 ? 2 : 1;
  const whole = (count: number): number => count - (count % unit);
  const [length, size] = [whole(bytes.length), whole(needle.length)];

  let start = Math.trunc(Number(offset));
  if (Number.isNaN(start)) start = direction > 0 ? 0 : bytes.length;
  if (start < 0) start += length;
  if (needle.length === 0) return Math.min(Math.max(start, 0), length);
  start = direction > 0 ? Math.max(start, 0) : Math.min(start, length - size);
  if (size === 0 || start < 0 || start + size > length) return -1;
  for (let at = whole(start); at >= 0 && at + size <= length; at += direction * unit) {
    let matched = 0;
    while (matched < size && bytes[at + matched] === needle[matched]) matched++;
    if (matched === size) return at;
  }
  return -1;
}

export const SEARCH_METHODS = {
  indexOf(this: Uint8Array, value: unknown, offset?: unknown, encoding?: unknown): number {
    return find(this, 1, value, offset, encoding);
  },
  lastIndexOf(this: Uint8Array, value: unknown, offset?: unknown, encoding?: unknown): number {
    return find(this, -1, value, offset, encoding);
  },
  includes(this: Uint8Array, value: unknown, offset?: unknown, encoding?: unknown): boolean {
    return find(this, 1, value, offset, encoding) >= 0;
  },
  equals(this: Uint8Array, other: unknown): boolean {
    const bytes = checkedBytes(other, "otherBuffer");
    return this.length === bytes.length && compare(this, bytes) === 0;
  },
  compare(this: Uint8Array, other: unknown, ...range: unknown[]): number {
    const target = checkedBytes(other, "target");
    if (range.length === 0) return compare(this, target);
    const targetStart = checkedOffset(range[0], "targetStart", 0);
    const targetEnd = checkedOffset(range[1], "targetEnd", target.length, target.length);
    const start = checkedOffset(range[2], "sourceStart", 0);
    const end = checkedOffset(range[3], "sourceEnd", this.length, this.length);
    return compare(this.subarray(start, end), target.subarray(targetStart, targetEnd));
  },
};
