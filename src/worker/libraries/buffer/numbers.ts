// The methods that read and write numbers, from `readUInt8` to `writeDoubleBE`.
import {
  checkedInteger,
  checkedNumber,
  refuseBounds,
  refuseRange,
  refuseType,
  within,
} from "./arguments.js";

/** A number passes through these eight bytes, with its lowest byte first. */
const view = new DataView(new ArrayBuffer(8));
const staged = new Uint8Array(view.buffer);

interface Format {
  size: number;
  get(): number | bigint;
  /** Throws if the value is out of range. */
  set(value: unknown): void;
}

function checkRange(value: number | bigint, least: number | bigint, most: number | bigint): void {
  if (value < least || value > most) refuseRange("value", `>= ${least} and <= ${most}`, value);
}

function integer(size: number, isSigned: boolean): Format {
  const span = 2 ** (8 * size);
  const least = isSigned ? -span / 2 : 0;
  return {
    size,
    get() {
      let value = 0;
      for (let at = size - 1; at >= 0; at--) value = value * 256 + (staged[at] ?? 0);
      return value < least + span ? value : value - span;
    },
    set(given) {
      if (typeof given === "bigint") throw new TypeError("Cannot convert a BigInt to a number");
      const value = Number(given);
      checkRange(value, least, least + span - 1);
      view.setInt32(0, value, true);
      view.setInt32(4, Math.floor(value / 2 ** 32), true);
    },
  };
}

const bigInteger = (least: bigint, get: () => bigint): Format => ({
  size: 8,
  get,
  set(value) {
    if (typeof value !== "bigint") throw new TypeError('The "value" argument must be a BigInt');
    checkRange(value, least, least + 2n ** 64n - 1n);
    view.setBigUint64(0, value, true);
  },
});

const FORMATS: Record<string, Format> = {
  Int16: integer(2, true),
  Int32: integer(4, true),
  UInt16: integer(2, false),
  UInt32: integer(4, false),
  BigInt64: bigInteger(-(2n ** 63n), () => view.getBigInt64(0, true)),
  BigUInt64: bigInteger(0n, () => view.getBigUint64(0, true)),
  Float: {
    size: 4,
    get: () => view.getFloat32(0, true),
    set: (value) => view.setFloat32(0, Number(value), true),
  },
  Double: {
    size: 8,
    get: () => view.getFloat64(0, true),
    set: (value) => view.setFloat64(0, Number(value), true),
  },
};

function checkedStart(bytes: Uint8Array, offset: unknown, size: number): number {
  const start = checkedNumber(offset, "offset");
  if (Math.floor(start) !== start) refuseRange("offset", "an integer", start);
  return bytes.length < size ? refuseBounds() : within(start, "offset", 0, bytes.length - size);
}

function read(bytes: Uint8Array, format: Format, isLittle: boolean, offset: unknown) {
  const { size } = format;
  const start = checkedStart(bytes, offset, size);
  for (let at = 0; at < size; at++) staged[isLittle ? at : size - 1 - at] = bytes[start + at] ?? 0;
  return format.get();
}

function write(
  bytes: Uint8Array,
  format: Format,
  isLittle: boolean,
  value: unknown,
  offset: unknown,
): number {
  const { size } = format;
  // For one byte, Node checks the type of the offset before the value.
  if (size === 1) checkedNumber(offset, "offset");
  format.set(value);
  const start = checkedStart(bytes, offset, size);
  for (let at = 0; at < size; at++) bytes[start + at] = staged[isLittle ? at : size - 1 - at] ?? 0;
  return start + size;
}

export const NUMBER_METHODS: Record<string, unknown> = {};

function add(name: string, reader: unknown, writer: unknown): void {
  for (const spelling of [name, name.replace("UInt", "Uint")]) {
    NUMBER_METHODS[`read${spelling}`] = reader;
    NUMBER_METHODS[`write${spelling}`] = writer;
  }
}

function addFixed(name: string, format: Format, isLittle: boolean): void {
  add(
    name,
    function (this: Uint8Array, offset: unknown = 0) {
      return read(this, format, isLittle, offset);
    },
    function (this: Uint8Array, value: unknown, offset: unknown = 0) {
      return write(this, format, isLittle, value, offset);
    },
  );
}

function addSized(name: string, isSigned: boolean, isLittle: boolean): void {
  const formatOf = (size: unknown): Format =>
    integer(within(checkedInteger(size, "byteLength"), "byteLength", 1, 6), isSigned);
  add(
    name,
    function (this: Uint8Array, offset: unknown, size: unknown) {
      if (offset === undefined) refuseType("offset", "a number", offset);
      return read(this, formatOf(size), isLittle, offset);
    },
    function (this: Uint8Array, value: unknown, offset: unknown, size: unknown) {
      return write(this, formatOf(size), isLittle, value, offset);
    },
  );
}

addFixed("Int8", integer(1, true), true);
addFixed("UInt8", integer(1, false), true);
for (const order of ["LE", "BE"]) {
  const isLittle = order === "LE";
  for (const [name, format] of Object.entries(FORMATS)) addFixed(name + order, format, isLittle);
  addSized(`Int${order}`, true, isLittle);
  addSized(`UInt${order}`, false, isLittle);
}
