const NEWLINE = 0x0a;

/** Splits a stream into lines of bounded length. */
export class LineBuffer<TooLong = never> {
  readonly #maxBytes: number;
  readonly #onTooLong: () => TooLong;
  #parts: Buffer[] = [];
  #bytes = 0;

  /** As soon as a line is too long, `onTooLong` gives what stands for it. The rest is skipped. */
  constructor(
    maxBytes: number,
    onTooLong = (): TooLong => {
      throw new RangeError(`a message is longer than ${maxBytes} bytes`);
    },
  ) {
    this.#maxBytes = maxBytes;
    this.#onTooLong = onTooLong;
  }

  /** The start of the line that has not ended yet. */
  unfinished(): string {
    return Buffer.concat(this.#parts).toString();
  }

  /** The lines that this chunk completes, each with its newline. */
  push(chunk: Buffer): (string | TooLong)[] {
    const lines = [];
    while (chunk.length > 0) {
      const end = chunk.indexOf(NEWLINE) + 1;
      const part = chunk.subarray(0, end || chunk.length);
      chunk = chunk.subarray(part.length);
      const didFit = this.#bytes <= this.#maxBytes;
      this.#bytes += part.length;
      const fits = this.#bytes <= this.#maxBytes;
      if (fits) this.#parts.push(part);
      else if (didFit) lines.push(this.#onTooLong());
      if (end === 0) break;
      if (fits) lines.push(Buffer.concat(this.#parts).toString());
      [this.#parts, this.#bytes] = [[], 0];
    }
    return lines;
  }
}
