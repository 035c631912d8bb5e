// Node's encodings. Each takes any text and any bytes, where the web's would throw.
import { utf8fromStringLoose, utf8toStringLoose } from "@exodus/bytes/utf8.js";
import { toText } from "../../guest/intrinsics.js";
import { BASE64, BASE64_URL } from "../../guest/values/byte-codecs.js";
import { refuse } from "./arguments.js";

export interface Encoding {
  /** As many of the text's first bytes as fit in `room`, without cutting a character. */
  encode(text: string, room: number): Uint8Array;
  decode(bytes: Uint8Array): string;
  /** For hex and base64 it assumes that the text is valid, as Node's does. */
  byteLength(text: string): number;
}

/** Text is made this many characters at a time, since each is an argument of one call. */
const PIECE_LENGTH = 4096;

function textOf(codes: Uint8Array | Uint16Array): string {
  let text = "";
  for (let at = 0; at < codes.length; at += PIECE_LENGTH) {
    text += Reflect.apply(String.fromCharCode, undefined, codes.subarray(at, at + PIECE_LENGTH));
  }
  return text;
}

function withCodes<Codes extends Uint8Array | Uint16Array>(codes: Codes, text: string): Codes {
  for (let at = 0; at < codes.length; at++) codes[at] = text.charCodeAt(at);
  return codes;
}

/** Gives the value of the digit at a place, or -1. Node looks only at a character's low byte. */
function digitReader(...alphabets: string[]): (text: string, at: number) => number {
  const values = new Int8Array(256).fill(-1);
  for (const digits of alphabets) {
    for (let value = 0; value < digits.length; value++) values[digits.charCodeAt(value)] = value;
  }
  return (text, at) => values[text.charCodeAt(at) & 0xff] ?? -1;
}

const hexDigit = digitReader("0123456789abcdef", "0123456789ABCDEF");
const base64Digit = digitReader(BASE64, BASE64_URL);
const PADDING = 0x3d;

export const utf8: Encoding = {
  encode(text, room) {
    const bytes = utf8fromStringLoose(text.slice(0, room));
    if (bytes.length <= room) return bytes;
    let end = room;
    while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
    return bytes.subarray(0, end);
  },
  decode: utf8toStringLoose,
  byteLength(text) {
    let length = 0;
    for (let at = 0; at < text.length; at++) {
      const point = text.codePointAt(at) ?? 0;
      length += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
      if (point >= 0x10000) at++;
    }
    return length;
  },
};

export const ucs2: Encoding = {
  encode(text, room) {
    const length = Math.min(text.length, Math.floor(room / 2));
    return new Uint8Array(withCodes(new Uint16Array(length), text).buffer);
  },
  // A copy, since the bytes may start at an odd address.
  decode: (bytes) => textOf(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >>> 1)),
  byteLength: (text) => text.length * 2,
};

const latin1: Encoding = {
  encode: (text, room) => withCodes(new Uint8Array(Math.min(text.length, room)), text),
  decode: textOf,
  byteLength: (text) => text.length,
};

const ascii: Encoding = { ...latin1, decode: (bytes) => textOf(bytes.map((byte) => byte & 0x7f)) };

const hex: Encoding = {
  // It stops at the first pair that is not hex.
  encode(text, room) {
    const bytes = new Uint8Array(Math.min(hex.byteLength(text), room));
    for (let at = 0; at < bytes.length; at++) {
      const byte = (hexDigit(text, 2 * at) << 4) | hexDigit(text, 2 * at + 1);
      if (byte < 0) return bytes.subarray(0, at);
      bytes[at] = byte;
    }
    return bytes;
  },
  decode: (bytes) => bytes.toHex(),
  byteLength: (text) => text.length >>> 1,
};

const base64: Encoding = {
  // It takes both alphabets, skips any other character, and stops at the first padding.
  encode(text, room) {
    const bytes = new Uint8Array(Math.min(base64.byteLength(text), room));
    let [length, bits, bitCount] = [0, 0, 0];
    for (let at = 0; at < text.length && length < bytes.length; at++) {
      const digit = base64Digit(text, at);
      if (digit >= 0) {
        bits = (bits << 6) | digit;
        if ((bitCount += 6) >= 8) bytes[length++] = bits >> (bitCount -= 8);
      } else if ((text.charCodeAt(at) & 0xff) === PADDING) break;
    }
    return length < bytes.length ? bytes.subarray(0, length) : bytes;
  },
  decode: (bytes) => bytes.toBase64(),
  byteLength(text) {
    const padding = text.endsWith("==") ? 2 : Number(text.endsWith("="));
    return ((text.length - padding) * 3) >>> 2;
  },
};

const base64url: Encoding = {
  ...base64,
  decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
};

export const ENCODINGS = { utf8, ucs2, latin1, ascii, hex, base64, base64url };

const BY_NAME = new Map(
  Object.entries({
    ...ENCODINGS,
    "utf-8": utf8,
    "ucs-2": ucs2,
    utf16le: ucs2,
    "utf-16le": ucs2,
    binary: latin1,
  }),
);

export const findEncoding = (name: unknown): Encoding | undefined =>
  name === undefined ? utf8 : BY_NAME.get(toText(name).toLowerCase());

export const encodingNamed = (name: unknown): Encoding =>
  findEncoding(name) ??
  refuse(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${toText(name)}`);
