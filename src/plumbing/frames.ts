/**
 * Cuts a byte stream into length-prefixed frames. A frame's length is judged on its header alone,
 * and the work is linear in the bytes, however the stream is chunked.
 */
export class FrameSplitter {
  readonly #headerBytes: number;
  readonly #bodyBytes: (header: Buffer) => number;
  readonly #onFrame: (frame: Buffer) => void;
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed: number;

  /** `bodyBytes` throws to refuse a frame. `onFrame` is given the header and the body as one. */
  constructor(
    headerBytes: number,
    bodyBytes: (header: Buffer) => number,
    onFrame: (frame: Buffer) => void,
  ) {
    this.#headerBytes = headerBytes;
    this.#bodyBytes = bodyBytes;
    this.#onFrame = onFrame;
    this.#needed = headerBytes;
  }

  get isBetweenFrames(): boolean {
    return this.#buffered === 0;
  }

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return;

    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      const hasHeader = rest.length >= this.#headerBytes;
      this.#needed = this.#headerBytes + (hasHeader ? this.#bodyBytes(rest) : 0);
      if (rest.length < this.#needed) break;
      const frame = rest.subarray(0, this.#needed);
      rest = rest.subarray(this.#needed);
      this.#onFrame(frame);
    }
    this.#chunks = rest.length === 0 ? [] : [rest];
    this.#buffered = rest.length;
  }
}
