// The two tables of journals in PostgreSQL, and the one way to ask them anything.
import { messageOf, SealrunError } from "../../contract/errors.js";
import { unlessAborted } from "../../plumbing/abort.js";

/** What is used of a `Pool` of the package `pg`. */
export interface PostgresPool {
  connect(): Promise<{
    // oxlint-disable-next-line typescript/no-explicit-any -- as in `pg`, each statement knows its rows
    query(config: { text: string; values?: unknown[] }): Promise<{ rows: any[] }>;
    on(event: "error", listener: () => void): unknown;
    off(event: "error", listener: () => void): unknown;
    release(isBroken: boolean): void;
  }>;
  on(event: "error", listener: () => void): unknown;
}

/** How long one statement may take, with the wait for a connection. */
export const QUERY_MS = 10_000;

const FIND_TABLES = `SELECT to_regclass('sealrun_journal_lines') IS NOT NULL AS "hasTables",
  current_setting('server_encoding') AS encoding`;

// Several statements in one text are one transaction. The lock is for machines that start together.
const MAKE_TABLES = `SELECT pg_advisory_xact_lock(hashtext('sealrun_journals'));
CREATE TABLE IF NOT EXISTS sealrun_journals (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text COLLATE "C" NOT NULL UNIQUE,
  state text NOT NULL,
  writer uuid NOT NULL,
  held_until timestamptz
);
CREATE INDEX IF NOT EXISTS sealrun_open_journals ON sealrun_journals (name) WHERE state = 'open';
CREATE TABLE IF NOT EXISTS sealrun_journal_lines (
  journal bigint NOT NULL REFERENCES sealrun_journals ON DELETE CASCADE,
  number integer NOT NULL,
  line text NOT NULL,
  PRIMARY KEY (journal, number)
)`;

/** For a statement's select list. A commit that a crash can undo would let a call be made twice. */
export const DURABLY = `CASE current_setting('synchronous_commit')
  WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`;

export const DATABASE_FAILED = "the database of journals failed";

/** The database cannot be used. The message may name its address, so no model or client gets it. */
export class DatabaseFailure extends SealrunError {
  constructor(cause: unknown) {
    // A refused connection to a name with several addresses has no message of its own.
    const reason = messageOf(cause) || String(Object(cause).code);
    super("unavailable", `${DATABASE_FAILED}: ${reason}`, { cause });
  }
}

export class Database {
  readonly #connect: () => PostgresPool | Promise<PostgresPool>;
  #pool: PostgresPool | undefined;
  #preparing: Promise<PostgresPool> | undefined;

  constructor(connect: () => PostgresPool | Promise<PostgresPool>) {
    this.#connect = connect;
  }

  async query<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    this.#preparing ??= this.#prepare().catch((error: unknown) => {
      this.#preparing = undefined;
      throw error;
    });
    return await ask(await this.#preparing, text, values);
  }

  async #prepare(): Promise<PostgresPool> {
    if (!this.#pool) {
      this.#pool = await this.#connect();
      this.#pool.on("error", ignore);
    }
    const [found] = await ask<{ hasTables: boolean; encoding: string }>(this.#pool, FIND_TABLES);
    if (found?.encoding !== "UTF8" && found?.encoding !== "SQL_ASCII") {
      throw new DatabaseFailure(`its encoding is ${found?.encoding}, and journals need UTF8`);
    }
    if (!found.hasTables) await ask(this.#pool, MAKE_TABLES);
    return this.#pool;
  }
}

/** Unheard, the loss of a connection would end the process. */
const ignore = (): void => {};

/** `pool.query` would still send a statement whose time ran out while it waited for a connection. */
async function ask<Row>(pool: PostgresPool, text: string, values: unknown[] = []): Promise<Row[]> {
  const overdue = new AbortController();
  const reason = `it did not answer in ${QUERY_MS / 1000} s`;
  const timer = setTimeout(() => overdue.abort(reason), QUERY_MS);
  let client;
  let isBroken = true;
  try {
    client = await unlessAborted(pool.connect(), overdue.signal, (late) => late.release(false));
    client.on("error", ignore);
    const { rows } = await unlessAborted(client.query({ text, values }), overdue.signal);
    isBroken = false;
    return rows;
  } catch (cause) {
    throw new DatabaseFailure(cause);
  } finally {
    clearTimeout(timer);
    client?.release(isBroken);
    client?.off("error", ignore);
  }
}
