import { FrameSplitter } from "../plumbing/frames.js";
import type { Message } from "./messages.js";

const HEADER_BYTES = 12;

export function encodeMessage(kind: number, number: number, text: string): Buffer {
  const textBytes = Buffer.byteLength(text);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + textBytes);
  frame.writeUInt32LE(textBytes, 0);
  frame.writeUInt32LE(kind, 4);
  frame.writeUInt32LE(number, 8);
  frame.write(text, HEADER_BYTES);
  return frame;
}

export function messageSplitter(
  maxTextBytes: number,
  onMessage: (message: Message) => void,
): FrameSplitter {
  const textBytes = (header: Buffer): number => {
    const length = header.readUInt32LE(0);
    if (length > maxTextBytes) throw new RangeError("oversized worker message");
    return length;
  };
  return new FrameSplitter(HEADER_BYTES, textBytes, (frame) =>
    onMessage({
      kind: frame.readUInt32LE(4),
      number: frame.readUInt32LE(8),
      text: frame.toString("utf8", HEADER_BYTES),
      textBytes: frame.length - HEADER_BYTES,
    }),
  );
}
