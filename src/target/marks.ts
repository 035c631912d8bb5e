// A script tells of its progress in marks, set among whatever its commands print.
import { randomBytes } from "node:crypto";

export class Marks {
  /** Random, so no output holds it by chance. A terminal changes none of its characters. */
  readonly #token = randomBytes(16).toString("hex").toUpperCase();
  readonly #fence = Buffer.from(`\x1e${this.#token}`);

  /** The command that prints a mark. `word` is shell syntax. */
  print(word: string): string {
    return `printf '\\036${this.#token}%s\\036${this.#token}' ${word}`;
  }

  /** Returns the function that takes a stream's chunks, and then `null`. */
  splitter(onData: (bytes: Buffer) => void, onMark: (text: string) => void) {
    let held: Buffer = Buffer.alloc(0);
    let mark: Buffer[] | undefined;
    const emit = (bytes: Buffer): void => {
      if (mark) mark.push(bytes);
      else if (bytes.length > 0) onData(bytes);
    };
    return (chunk: Buffer | null): void => {
      if (chunk === null) return emit(held);
      let rest = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
      for (let index; (index = rest.indexOf(this.#fence)) >= 0;) {
        emit(rest.subarray(0, index));
        rest = rest.subarray(index + this.#fence.length);
        if (mark) onMark(Buffer.concat(mark).toString());
        mark = mark ? undefined : [];
      }
      const end = this.#startOfPartialFence(rest);
      held = rest.subarray(end);
      emit(rest.subarray(0, end));
    };
  }

  #startOfPartialFence(bytes: Buffer): number {
    const index = bytes.lastIndexOf(0x1e);
    const isPartial =
      index >= 0 && this.#fence.subarray(0, bytes.length - index).equals(bytes.subarray(index));
    return isPartial ? index : bytes.length;
  }
}
