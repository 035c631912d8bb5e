// Framed JSON: a 4-byte little-endian length, then that many bytes of UTF-8 JSON.
import { isUtf8 } from "node:buffer";
import { FrameSplitter } from "../plumbing/frames.js";
import { ProtocolError } from "./errors.js";

/** The limit of both protocols, in both directions. */
export const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
/** Values outside payloads, in either protocol. It allows for tens of thousands of tools. */
export const MAX_ENVELOPE_VALUES = 500_000;
export const PREFIX_BYTES = 4;

function checkLength(length: number): number {
  if (length <= MAX_MESSAGE_BYTES) return length;
  throw new ProtocolError(
    `code-mode IPC frame length ${length} exceeds ${MAX_MESSAGE_BYTES} bytes`,
  );
}

/** Throws a `ProtocolError` if the text is too long. */
export function encodeFrame(json: string): Buffer {
  const length = checkLength(Buffer.byteLength(json));
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + length);
  frame.writeUInt32LE(length);
  frame.write(json, PREFIX_BYTES);
  return frame;
}

/** Takes exactly one whole frame, as a WebSocket message holds it. */
export function decodeFrame(frame: Buffer): string {
  if (frame.length < PREFIX_BYTES || frame.readUInt32LE() !== frame.length - PREFIX_BYTES) {
    throw new ProtocolError("code-mode IPC frame does not match its length prefix");
  }
  const body = frame.subarray(PREFIX_BYTES);
  if (!isUtf8(body)) throw new ProtocolError("invalid UTF-8");
  return body.toString();
}

export function frameSplitter(onFrame: (frame: Buffer) => void): FrameSplitter {
  return new FrameSplitter(PREFIX_BYTES, (header) => checkLength(header.readUInt32LE()), onFrame);
}
