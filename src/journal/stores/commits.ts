// Writes the lines of all this process's runs to PostgreSQL, one statement at a time, so that runs
// share a commit and hold no connection.
//
// A journal's row names its one writer, whose lease every statement renews. Once another has taken
// the journal over, the statement adds none of the old writer's lines, and so that writer starts no call.
import { setTimeout as sleep } from "node:timers/promises";
import type { JournalState } from "../progress.js";
import { type Database, DURABLY, QUERY_MS } from "./database.js";
import type { LineSink } from "./store.js";

/** A writer that is silent for this long can be replaced. */
export const LEASE = "interval '5 s'";
const RENEW_MS = 1000;
/** An older answer is not acted on: this process may have been frozen, and replaced meanwhile. */
const FRESH_MS = 3000;
/** A result waits this long for the run's next call, to share its commit. */
const LINGER_MS = 5;
const RETRY_MS = 200;
/** A statement takes no further line once it is this long. */
const BATCH_LENGTH = 2 ** 24;

// A line that is there already counts if it is the same, since a commit's answer can be lost.
const COMMIT = `WITH held AS (
  UPDATE sealrun_journals j
  SET state = coalesce(given.state, j.state),
    held_until = CASE WHEN given.keeps THEN clock_timestamp() + ${LEASE} END
  FROM unnest($1::bigint[], $2::uuid[], $3::text[], $4::boolean[]) given (id, writer, state, keeps)
  WHERE j.id = given.id AND j.writer = given.writer
  RETURNING j.id, j.writer
), added AS (
  INSERT INTO sealrun_journal_lines AS old
  SELECT held.id, given.number, given.line
  FROM unnest($5::uuid[], $6::integer[], string_to_array($7, chr(10))) given (writer, number, line)
  JOIN held USING (writer)
  ON CONFLICT (journal, number) DO UPDATE SET number = old.number WHERE old.line = excluded.line
  RETURNING journal
)
SELECT held.writer::text, count(added.journal)::text AS lines, ${DURABLY}
FROM held LEFT JOIN added ON added.journal = held.id GROUP BY held.writer`;

/** A journal's row, as its writer has just made or claimed it. */
export interface Claim {
  id: string;
  writer: string;
}

interface Waiter extends PromiseWithResolvers<void> {
  /** How many lines the journal must have. */
  lines: number;
}

/** One writer's hold on one journal. */
export class Lease implements LineSink {
  readonly created: Promise<void>;
  onFailure: LineSink["onFailure"];
  /** How many lines the database is known to have. */
  committed = 0;
  readonly #committer: Committer;
  #claim: Claim | undefined;
  #lines: string[] = [];
  #state: JournalState | undefined;
  #waiters: Waiter[] = [];
  #isClosing = false;
  #failure: { error: unknown } | undefined;
  #failingSince: number | undefined;

  constructor(committer: Committer, claiming: Promise<Claim>) {
    this.#committer = committer;
    this.created = claiming.then((claim) => {
      this.#claim = claim;
      committer.add(this);
      if (this.#hasWork) committer.want(this, true);
    });
    this.created.catch((error: unknown) => this.#end(error));
  }

  append(lines: string[], state: JournalState): void {
    if (this.#failure) throw this.#failure.error;
    for (const line of lines) this.#lines.push(line);
    this.#state = state;
    this.#committer.want(this, false);
  }

  sync(): Promise<void> {
    if (this.#failure) return Promise.reject(this.#failure.error);
    const waiter = { ...Promise.withResolvers<void>(), lines: this.committed + this.#lines.length };
    this.#waiters.push(waiter);
    this.#committer.want(this, true);
    return waiter.promise;
  }

  close(): Promise<void> {
    this.#isClosing = true;
    return this.sync();
  }

  /** Its part of the next statement, and what to do when that has been answered or has failed. */
  nextPart(room: number) {
    const lines: string[] = [];
    for (const line of this.#lines) {
      if (room <= 0) break;
      lines.push(line);
      room -= line.length;
    }
    const isAll = lines.length === this.#lines.length;
    const keeps = !(isAll && this.#isClosing);
    const waiters = this.#waiters.filter((each) => each.lines <= this.committed + lines.length);
    return {
      ...this.#claim,
      room,
      lines,
      first: this.committed + 1,
      state: isAll ? this.#state : undefined,
      keeps,
      answered: (written: number | undefined, isFresh: boolean) => {
        if (written !== lines.length) return this.#fail(new Error("another run has taken it over"));
        this.#failingSince = undefined;
        this.committed += this.#lines.splice(0, written).length;
        if (isFresh || !keeps) {
          for (const { resolve } of this.#waiters.splice(0, waiters.length)) resolve();
        }
        if (!keeps) this.#end(new Error("it is closed"));
        else if (this.#hasWork) this.#committer.want(this, this.#waiters.length > 0);
      },
      failed: (error: unknown, began: number) => {
        if (!this.#hasWork) return;
        // Long enough for the database to restart, which would otherwise leave calls in doubt.
        if (performance.now() - (this.#failingSince ??= began) < QUERY_MS) {
          this.#committer.want(this, true);
        } else this.#fail(error);
      },
    };
  }

  get #hasWork(): boolean {
    return this.#lines.length > 0 || this.#waiters.length > 0;
  }

  #fail(error: unknown): void {
    this.#end(error);
    this.onFailure?.(error);
  }

  #end(error: unknown): void {
    this.#failure ??= { error };
    this.#committer.delete(this);
    this.#lines = [];
    for (const { reject } of this.#waiters.splice(0)) reject(error);
  }
}

export class Committer {
  readonly #database: Database;
  readonly #held = new Set<Lease>();
  readonly #due = new Set<Lease>();
  #renewal: NodeJS.Timeout | undefined;
  #lingering: NodeJS.Timeout | undefined;
  #isUrgent = false;
  #isBusy = false;

  constructor(database: Database) {
    this.#database = database;
  }

  add(lease: Lease): void {
    this.#held.add(lease);
    this.#renewal ??= setInterval(() => {
      for (const each of this.#held) this.want(each, true);
    }, RENEW_MS).unref();
  }

  delete(lease: Lease): void {
    this.#held.delete(lease);
    this.#due.delete(lease);
    if (this.#held.size > 0) return;
    clearInterval(this.#renewal);
    this.#renewal = undefined;
  }

  want(lease: Lease, isUrgent: boolean): void {
    if (!this.#held.has(lease)) return;
    this.#due.add(lease);
    if (isUrgent) this.#hurry();
    else this.#lingering ??= setTimeout(() => this.#hurry(), LINGER_MS);
  }

  #hurry(): void {
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
    this.#isUrgent = true;
    if (this.#isBusy) return;
    this.#isBusy = true;
    // After the other calls that came in this turn of the event loop.
    setImmediate(() => void this.#commitWhileUrgent());
  }

  async #commitWhileUrgent(): Promise<void> {
    while (this.#isUrgent && this.#due.size > 0) {
      this.#isUrgent = false;
      await this.#commit();
    }
    this.#isBusy = false;
  }

  async #commit(): Promise<void> {
    let room = BATCH_LENGTH;
    const parts = [...this.#due].map((lease) => {
      const part = lease.nextPart(room);
      ({ room } = part);
      return part;
    });
    this.#due.clear();
    const began = performance.now();
    let rows;
    try {
      rows = await this.#database.query<{ writer: string; lines: string }>(COMMIT, [
        parts.map(({ id }) => id),
        parts.map(({ writer }) => writer),
        parts.map(({ state }) => state),
        parts.map(({ keeps }) => keeps),
        parts.flatMap(({ writer, lines }) => lines.map(() => writer)),
        parts.flatMap(({ first, lines }) => lines.map((_, index) => first + index)),
        parts.flatMap(({ lines }) => lines).join("\n"),
      ]);
    } catch (error) {
      for (const part of parts) part.failed(error, began);
      return await sleep(RETRY_MS);
    }
    const written = new Map<unknown, number>(rows.map((row) => [row.writer, Number(row.lines)]));
    const isFresh = performance.now() - began < FRESH_MS;
    for (const part of parts) part.answered(written.get(part.writer), isFresh);
  }
}
