import type { Readable } from "node:stream";

const PEEK_BYTES = 4;

/** A stream's first four bytes, left in it to be read again. Undefined if it ends with none. */
export function peekFirstBytes(stream: Readable): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const finish = (bytes?: Buffer): void => {
      stream.off("readable", read).off("end", finish).off("error", giveUp).off("close", giveUp);
      if (bytes) stream.unshift(bytes);
      resolve(bytes);
    };
    const giveUp = (): void => finish();
    const read = (): void => {
      const bytes: Buffer | null = stream.read(PEEK_BYTES);
      if (bytes) finish(bytes);
    };
    stream.on("readable", read).on("end", finish).on("error", giveUp).on("close", giveUp);
  });
}

/** Read as a frame's length, these bytes are past the limit, so the protocols cannot be confused. */
export function isHttp2Preface(bytes: Buffer): boolean {
  return bytes.toString("latin1") === "PRI ";
}
