// A process's events as Codex hears of them: numbered without gaps, and the latest output kept.
import { startTimer } from "../plumbing/timer.js";
import type { Stream } from "../target/channels.js";
import type { ProcessListener } from "../target/process.js";

const MAX_RETAINED_BYTES = 2 ** 20;
/** What a chunk costs beside its bytes, so that many tiny ones are bounded too. */
const CHUNK_OVERHEAD_BYTES = 64;

/** The kernel does not say that a sandbox was the cause, so Codex's own server guesses likewise. */
const SIGNS_OF_DENIAL = /operation not permitted|permission denied|read-only file system/i;

export type Notify = (method: string, params: object) => Promise<void> | undefined;

interface Chunk {
  seq: number;
  stream: Stream | "pty";
  bytes: Buffer;
}

interface Options {
  processId: string;
  isTerminal: boolean;
  isSandboxed: boolean;
  notify: Notify;
  onClosed: () => void;
}

const onWire = ({ seq, stream, bytes }: Chunk) => ({
  seq,
  stream,
  chunk: bytes.toString("base64"),
});

export class ProcessLog implements ProcessListener {
  readonly #options: Options;
  readonly #retained = new Set<Chunk>();
  readonly #readers = new Set<() => void>();
  #retainedBytes = 0;
  #nextSeq = 1;
  #exitCode: number | null = null;
  #isDenied = false;
  #isClosed = false;

  constructor(options: Options) {
    this.#options = options;
  }

  output(stream: Stream, bytes: Buffer): Promise<void> | undefined {
    const chunk: Chunk = {
      seq: this.#nextSeq,
      stream: this.#options.isTerminal ? "pty" : stream,
      bytes,
    };
    this.#retained.add(chunk);
    this.#retainedBytes += bytes.length + CHUNK_OVERHEAD_BYTES;
    for (const oldest of this.#retained) {
      if (this.#retainedBytes <= MAX_RETAINED_BYTES) break;
      this.#retained.delete(oldest);
      this.#retainedBytes -= oldest.bytes.length + CHUNK_OVERHEAD_BYTES;
    }
    return this.#announce("process/output", onWire(chunk));
  }

  exited(exitCode: number): void {
    this.#exitCode = exitCode;
    if (this.#options.isSandboxed && exitCode !== 0) {
      const printed = Buffer.concat([...this.#retained].map(({ bytes }) => bytes));
      this.#isDenied = SIGNS_OF_DENIAL.test(printed.toString("latin1"));
    }
    void this.#announce("process/exited", { exitCode, sandboxDenied: this.#isDenied });
  }

  closed(): void {
    this.#isClosed = true;
    void this.#announce("process/closed", {});
    this.#options.onClosed();
  }

  /** Gives at least one chunk if there is any, however small `maxBytes` is. */
  async read(afterSeq: number, maxBytes: number, waitMs: number): Promise<object> {
    if (this.#nextSeq <= afterSeq + 1 && !this.#isClosed && waitMs > 0) {
      await this.#nextEvent(waitMs);
    }
    const unread = [...this.#retained].filter(({ seq }) => seq > afterSeq);
    let total = 0;
    const chunks = unread.filter(
      ({ bytes }, index) => (total += bytes.length) <= maxBytes || index === 0,
    );
    return {
      chunks: chunks.map(onWire),
      nextSeq: unread[chunks.length]?.seq ?? this.#nextSeq,
      exited: this.#exitCode !== null,
      exitCode: this.#exitCode,
      closed: this.#isClosed,
      failure: null,
      sandboxDenied: this.#isDenied,
    };
  }

  async #nextEvent(waitMs: number): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const cancel = startTimer(waitMs, resolve);
    this.#readers.add(resolve);
    await promise;
    cancel();
    this.#readers.delete(resolve);
  }

  #announce(method: string, fields: object): Promise<void> | undefined {
    for (const wake of this.#readers) wake();
    const { processId, notify } = this.#options;
    return notify(method, { processId, seq: this.#nextSeq++, ...fields });
  }
}
