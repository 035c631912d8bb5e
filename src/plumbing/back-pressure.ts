import type { Writable } from "node:stream";

const waiting = new WeakMap<Writable, Promise<void>>();
const paused = new WeakSet<Writable>();

/** Resolves when a stream that is backed up takes writes again, or closes. */
export function whenDrained(stream: Writable): Promise<void> | undefined {
  if (!stream.writableNeedDrain) return undefined;
  if (!waiting.has(stream)) {
    const { promise, resolve } = Promise.withResolvers<void>();
    const done = (): void => {
      stream.off("drain", done).off("close", done);
      waiting.delete(stream);
      resolve();
    };
    stream.on("drain", done).on("close", done);
    waiting.set(stream, promise);
  }
  return waiting.get(stream);
}

/** Holds a stream's writes until the end of this tick, so that they leave as one. */
export function batchWrites(stream: Writable): void {
  if (stream.writableCorked > 0) return;
  stream.cork();
  process.nextTick(() => stream.uncork());
}

/** A client whose replies pile up past this is not read from until it catches up. */
const MAX_UNREAD_BYTES = 2 ** 20;

export function pauseWhileBackedUp(
  output: Writable,
  input: { pause(): void; resume(): void },
): void {
  if (output.writableLength <= MAX_UNREAD_BYTES || paused.has(output)) return;
  paused.add(output);
  input.pause();
  void Promise.resolve(whenDrained(output)).then(() => {
    paused.delete(output);
    input.resume();
  });
}
