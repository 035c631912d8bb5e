// The two tables of journals in PostgreSQL, and the one way to ask them anything.
import { messageOf, SealrunError } from "../../contract/errors.js";

/** What is used of a `Pool` of the package `pg`. */
export interface PostgresPool {
  // oxlint-disable-next-line typescript/no-explicit-any -- as in `pg`, each statement knows its rows
  query(config: { text: string; values?: unknown[] }): Promise<{ rows: any[] }>;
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
CREATE INDEX IF NOT EXISTS sealrun_paused_journals ON sealrun_journals (name) WHERE state = 'paused';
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

/** The database cannot be used. The message may name its address, so a host keeps it from clients. */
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
      // Unheard, the loss of an idle connection would end the process.
      this.#pool.on("error", () => {});
    }
    const [found] = await ask<{ hasTables: boolean; encoding: string }>(this.#pool, FIND_TABLES);
    if (found?.encoding !== "UTF8" && found?.encoding !== "SQL_ASCII") {
      throw new DatabaseFailure(`its encoding is ${found?.encoding}, and journals need UTF8`);
    }
    if (!found.hasTables) await ask(this.#pool, MAKE_TABLES);
    return this.#pool;
  }
}

async function ask<Row>(pool: PostgresPool, text: string, values: unknown[] = []): Promise<Row[]> {
  const overdue = Promise.withResolvers<never>();
  const timer = setTimeout(overdue.reject, QUERY_MS, `it did not answer in ${QUERY_MS / 1000} s`);
  try {
    // The pool's own limit starts once it has a connection, and makes it drop that connection.
    const config = { text, values, query_timeout: QUERY_MS };
    return (await Promise.race([pool.query(config), overdue.promise])).rows;
  } catch (cause) {
    throw new DatabaseFailure(cause);
  } finally {
    clearTimeout(timer);
  }
}
