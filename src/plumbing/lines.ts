const NEWLINE = 0x0a;
const EDGE_BYTES = 1024;

/** Splits a stream into lines of bounded length. */
export class LineBuffer<TooLong = never> {
  readonly #maxBytes: number;
  readonly #onTooLong: () => TooLong;
  /** Gets the first and last bytes of a line that was too long, once it has ended. */
  onSkipped: (head: string, tail: string) => void = () => {};
  #parts: Buffer[] = [];
  #tail = Buffer.alloc(0);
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
      else this.#skip(didFit ? Buffer.concat([...this.#parts, part]) : part, didFit);
      if (didFit && !fits) lines.push(this.#onTooLong());
      if (end === 0) break;
      if (fits) lines.push(this.unfinished());
      else this.onSkipped(this.unfinished(), this.#tail.toString());
      [this.#parts, this.#bytes] = [[], 0];
    }
    return lines;
  }

  #skip(bytes: Buffer, isStart: boolean): void {
    if (isStart) this.#parts = [Buffer.from(bytes.subarray(0, EDGE_BYTES))];
    const last = bytes.subarray(-EDGE_BYTES);
    this.#tail = Buffer.concat(isStart ? [last] : [this.#tail, last]).subarray(-EDGE_BYTES);
  }
}
