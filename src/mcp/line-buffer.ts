const NEWLINE = 0x0a;

/** Splits a stream into messages. The SDK's buffer parses them too, which rounds their numbers. */
export class LineBuffer {
  readonly #maxBytes: number;
  #parts: Buffer[] = [];
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** The lines that this chunk completes, each with its newline. Throws if one is too long. */
  push(chunk: Buffer): string[] {
    const lines = [];
    while (chunk.length > 0) {
      const end = chunk.indexOf(NEWLINE) + 1;
      const part = chunk.subarray(0, end || chunk.length);
      chunk = chunk.subarray(part.length);
      this.#bytes += part.length;
      if (this.#bytes > this.#maxBytes) {
        throw new RangeError(`a message is longer than ${this.#maxBytes} bytes`);
      }
      this.#parts.push(part);
      if (end === 0) break;
      lines.push(Buffer.concat(this.#parts).toString());
      [this.#parts, this.#bytes] = [[], 0];
    }
    return lines;
  }
}
