// Hex and base64, as ECMAScript defines them for Uint8Array. The arguments are already checked.
import {
  apply,
  charCodeAt,
  fromCharCode,
  NativeSyntaxError,
  NativeUint8Array,
  setPrototypeOf,
  slice,
  table,
} from "../intrinsics.js";

export type LastChunkHandling = "loose" | "strict" | "stop-before-partial";

/** How many characters a decoder took, and how many bytes it made of them. */
export interface Progress {
  read: number;
  written: number;
}

const HEX = "0123456789abcdef";
const ALPHANUMERIC = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
export const BASE64 = `${ALPHANUMERIC}+/`;
export const BASE64_URL = `${ALPHANUMERIC}-_`;
const PADDING = 0x3d;
/** Text is made this many characters at a time, since each is an argument of one call. */
const PIECE_LENGTH = 4096;

/** Writes `length` bytes as digits of `width` bits each, with zeros to fill the last digit. */
function encode(bytes: Uint8Array, length: number, digits: string, width: number): string {
  const codes: number[] = setPrototypeOf([], null);
  const mask = (1 << width) - 1;
  let text = "";
  let count = 0;
  let bits = 0;
  let bitCount = 0;
  for (let index = 0; index < length; index++) {
    bits = ((bits & 0xff) << 8) | (bytes[index] ?? 0);
    for (bitCount += 8; bitCount >= width;) {
      bitCount -= width;
      codes[count++] = charCodeAt(digits, (bits >> bitCount) & mask);
    }
    if (count >= PIECE_LENGTH) {
      codes.length = count;
      text += apply(fromCharCode, undefined, codes);
      count = 0;
    }
  }
  if (bitCount > 0) codes[count++] = charCodeAt(digits, (bits << (width - bitCount)) & mask);
  codes.length = count;
  return text + apply(fromCharCode, undefined, codes);
}

export function encodeHex(bytes: Uint8Array, length: number): string {
  return encode(bytes, length, HEX, 4);
}

export function encodeBase64(bytes: Uint8Array, length: number, digits: string, pads: boolean) {
  const text = encode(bytes, length, digits, 6);
  return pads && length % 3 > 0 ? text + slice("==", (length % 3) - 1) : text;
}

function refuse(format: string, index: number): never {
  throw new NativeSyntaxError(`The text is not valid ${format} at position ${index}`);
}

function hexValue(text: string, index: number): number {
  const code = charCodeAt(text, index);
  if (code >= 0x30 && code <= 0x39) return code - 0x30;
  const lower = code | 0x20;
  return lower >= 0x61 && lower <= 0x66 ? lower - 0x57 : refuse("hex", index);
}

export function decodeHex(text: string, into: Uint8Array, room: number): Progress {
  if (text.length % 2 > 0) throw new NativeSyntaxError("Hex text must have an even length");
  let read = 0;
  let written = 0;
  for (; read < text.length && written < room; read += 2) {
    into[written++] = (hexValue(text, read) << 4) | hexValue(text, read + 1);
  }
  return { read, written };
}

/** Each digit's value plus one, by its character code. Made on first use. */
const valueTables = table<Uint8Array>();

function valuesOf(digits: string): Uint8Array {
  const values = new NativeUint8Array(128);
  for (let value = 0; value < 64; value++) values[charCodeAt(digits, value)] = value + 1;
  return values;
}

function skipSpace(text: string, index: number): number {
  for (; index < text.length; index++) {
    const code = charCodeAt(text, index);
    if (code !== 0x20 && code !== 0x0a && code !== 0x0d && code !== 0x09 && code !== 0x0c) break;
  }
  return index;
}

/** A chunk is four digits, which make three bytes. Chunks before a fault are still written. */
export function decodeBase64(
  text: string,
  into: Uint8Array,
  room: number,
  digits: string,
  lastChunk: LastChunkHandling,
): Progress {
  const values = (valueTables[digits] ??= valuesOf(digits));
  const { length } = text;
  let read = 0;
  let written = 0;
  let chunk = 0;
  let chunkLength = 0;
  let index = 0;
  for (; written < room && (index = skipSpace(text, index)) < length; index++) {
    const code = charCodeAt(text, index);
    if (code === PADDING) break;
    const value = values[code] || refuse("base64", index);
    // With this digit, the chunk would make `chunkLength` bytes.
    if (chunkLength > room - written) return { read, written };
    chunk = (chunk << 6) | (value - 1);
    if (++chunkLength < 4) continue;
    into[written++] = chunk >> 16;
    into[written++] = chunk >> 8;
    into[written++] = chunk;
    chunk = chunkLength = 0;
    read = index + 1;
  }
  if (written === room) return { read, written };
  if (index === length && chunkLength === 0) return { read: length, written };

  let padding = 0;
  const mostPadding = chunkLength > 1 ? 4 - chunkLength : 0;
  while (padding < mostPadding && charCodeAt(text, index) === PADDING) {
    padding++;
    index = skipSpace(text, index + 1);
  }
  if (index < length) refuse("base64", index);
  if (chunkLength + padding < 4) {
    if (lastChunk === "stop-before-partial") return { read, written };
    if (lastChunk === "strict" || chunkLength === 1 || padding > 0) refuse("base64", index);
  }
  const spareBits = chunkLength === 2 ? 4 : 2;
  if (lastChunk === "strict" && chunk % (1 << spareBits) > 0) refuse("base64", index);
  if (chunkLength === 3) into[written++] = chunk >> 10;
  into[written++] = chunk >> spareBits;
  return { read: length, written };
}
