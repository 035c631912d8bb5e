// Chains a journal's lines, and hands them to its store. After a failure it writes nothing more,
// since that may have left half a line.
import type { Ending } from "../backend/backend.js";
import { messageOf } from "../contract/errors.js";
import { chainHash, type Line, withHash } from "./lines.js";
import { noteLine, type Progress, stateOf } from "./progress.js";
import type { Summary } from "./reader.js";
import { DATABASE_FAILED, DatabaseFailure } from "./stores/database.js";
import type { HeldJournal, JournalStore, LineSink } from "./stores/store.js";

function chained(line: Line, previousHash: string) {
  const body = JSON.stringify(line).slice(0, -1);
  const hash = chainHash(previousHash, body);
  return { hash, text: withHash(body, hash) };
}

export class JournalWriter {
  /** That of the latest line. */
  hash: string;
  /** Hears of the first failure. */
  onFailure: ((failure: Ending) => void) | undefined;
  #failure: Ending | undefined;
  readonly #sink: LineSink;
  readonly #progress: Progress;
  #unwritten: string[] = [];
  /** What waits for the next sync. */
  #waiting: (() => void)[] = [];
  #syncing: Promise<void> | undefined;
  #isClosed = false;

  private constructor(sink: LineSink, hash: string, progress: Progress) {
    this.#sink = sink;
    this.hash = hash;
    this.#progress = progress;
    sink.onFailure = (error) => this.#fail(error);
  }

  static create(store: JournalStore, name: string, start: Line): JournalWriter {
    const { hash, text } = chained(start, "");
    return new JournalWriter(store.create(name, text), hash, { open: new Map(), end: undefined });
  }

  static reopen(held: HeldJournal, summary: Summary): JournalWriter {
    const { hash, open, end } = summary;
    return new JournalWriter(held.takeOver(summary), hash, { open: new Map(open), end });
  }

  get created(): Promise<void> | undefined {
    return this.#sink.created;
  }

  get failure(): Ending | undefined {
    return this.#failure;
  }

  /** The line is written by the next of the methods below. */
  add(line: Line): void {
    this.#attempt(() => {
      const { hash, text } = chained(line, this.hash);
      this.hash = hash;
      this.#unwritten.push(text);
      noteLine(this.#progress, line);
    });
  }

  write(): boolean {
    return this.#attempt(() => {
      const lines = this.#unwritten.splice(0);
      if (lines.length > 0) this.#sink.append(lines, stateOf(this.#progress));
    });
  }

  /** Acts once every line so far is safe, or never. Calls that come together share a sync. */
  afterSync(act: () => void): void {
    this.#waiting.push(act);
    this.#syncing ??= this.#syncWhileWanted();
  }

  /** Resolves once nothing waits for a sync. */
  get settled(): Promise<void> | undefined {
    return this.#syncing;
  }

  /** Writes and syncs what is left, and never rejects. Whatever was waiting is dropped. */
  async close(): Promise<void> {
    const isWhole = this.write();
    this.#isClosed = true;
    await this.#sink.close(isWhole).catch((error: unknown) => this.#fail(error));
  }

  async #syncWhileWanted(): Promise<void> {
    await Promise.resolve();
    while (this.#waiting.length > 0 && this.write()) {
      const acts = this.#waiting.splice(0);
      await this.#sink.sync().catch((error: unknown) => this.#fail(error));
      for (const act of acts) if (this.#isSound) act();
    }
    this.#syncing = undefined;
  }

  get #isSound(): boolean {
    return this.#failure === undefined && !this.#isClosed;
  }

  #attempt(act: () => void): boolean {
    try {
      if (this.#isSound) act();
    } catch (error) {
      this.#fail(error);
    }
    return this.#isSound;
  }

  #fail(error: unknown): void {
    const shown = error instanceof DatabaseFailure ? DATABASE_FAILED : messageOf(error);
    this.#failure ??= {
      category: "host_failure",
      error: `the journal could not be written (${shown})`,
      cause: `the journal could not be written (${messageOf(error)})`,
    };
    this.onFailure?.(this.#failure);
  }
}
