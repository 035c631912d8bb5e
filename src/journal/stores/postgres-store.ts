// Journals in PostgreSQL, with the same lines and hashes as in a file.
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { JournalReader } from "../reader.js";
import { type Claim, Committer, LEASE, Lease } from "./commits.js";
import { Database, DURABLY, type PostgresPool } from "./database.js";
import {
  alreadyExists,
  type HeldJournal,
  inUse,
  type JournalStore,
  type LineSink,
} from "./store.js";

/** Well within what an index of PostgreSQL's can hold. */
const MAX_NAME_BYTES = 1024;
const POLL_MS = 100;
const IS_FREE = "(held_until IS NULL OR held_until < clock_timestamp())";

const CREATE = `WITH made AS (
  INSERT INTO sealrun_journals (name, state, writer, held_until)
  VALUES ($1, 'open', $2, clock_timestamp() + ${LEASE})
  ON CONFLICT (name) DO NOTHING RETURNING id
)
INSERT INTO sealrun_journal_lines SELECT id, 1, $3 FROM made RETURNING journal::text AS id, ${DURABLY}`;

const FIND = `SELECT id::text, state, held_until::text AS "heldUntil" FROM sealrun_journals WHERE name = $1`;

const CLAIM = `UPDATE sealrun_journals SET writer = $2, held_until = clock_timestamp() + ${LEASE}
WHERE name = $1 AND ${IS_FREE} RETURNING id::text, ${DURABLY}`;

/** At most 1,000 lines, and only one that ends past 4 MiB. */
const READ = `SELECT line FROM (
  SELECT number, line, sum(octet_length(line)) OVER (ORDER BY number) - octet_length(line) AS before
  FROM sealrun_journal_lines WHERE journal = $1 AND number > $2 AND number <= $2 + 1000
) page WHERE before < 4194304 ORDER BY number`;

const LIST_OPEN = `SELECT name FROM sealrun_journals
WHERE state = 'open' AND name >= $1 AND starts_with(name, $1) AND ${IS_FREE} ORDER BY id`;

const REMOVE = `DELETE FROM sealrun_journals
WHERE name = $1 AND ($2 OR state = 'finished') AND ${IS_FREE} RETURNING id`;

/** As inside a JSON string, since PostgreSQL's text holds neither NUL nor half a surrogate pair. */
const escaped = (name: string): string => JSON.stringify(name).slice(1, -1);

function keyOf(name: string): string {
  const key = escaped(name);
  if (key !== "" && Buffer.byteLength(key) <= MAX_NAME_BYTES) return key;
  const message = `a journal's name must have 1 to ${MAX_NAME_BYTES} bytes`;
  throw new SealrunError("invalid_settings", message);
}

export class NoSuchJournal extends SealrunError {
  constructor(name: string) {
    super("invalid_settings", `there is no journal ${name}`);
  }
}

/** A file that has no name, so that a journal of any length is read as one on disk is. */
function openSpool(): number {
  const path = join(tmpdir(), `sealrun-${crypto.randomUUID()}`);
  const file = fs.openSync(path, "wx+", 0o600);
  fs.unlinkSync(path);
  return file;
}

export class PostgresStore implements JournalStore {
  readonly #database: Database;
  readonly #committer: Committer;

  constructor(connect: () => PostgresPool | Promise<PostgresPool>) {
    this.#database = new Database(connect);
    this.#committer = new Committer(this.#database);
  }

  create(name: string, firstLine: string): LineSink {
    const writer = crypto.randomUUID();
    const claiming = this.#database
      .query<Claim>(CREATE, [keyOf(name), writer, firstLine])
      .then(([made]) => (made ? { ...made, writer } : Promise.reject(alreadyExists(name))));
    const lease = new Lease(this.#committer, claiming);
    lease.committed = 1;
    return lease;
  }

  async requireNew(name: string): Promise<void> {
    if (await this.#find(name)) throw alreadyExists(name);
  }

  async read(name: string): Promise<JournalReader> {
    const found = await this.#find(name);
    if (!found) throw new NoSuchJournal(name);
    return (await this.#download(name, found.id)).reader;
  }

  async hold(name: string): Promise<HeldJournal> {
    const claim = await this.#claim(name);
    const lease = new Lease(this.#committer, Promise.resolve(claim));
    // If this fails, the lease runs out by itself.
    const letGo = () => lease.close().catch(() => {});
    const { reader, lines } = await this.#download(name, claim.id).catch((error: unknown) => {
      void letGo();
      throw error;
    });
    lease.committed = lines;
    return {
      reader,
      takeOver() {
        reader[Symbol.dispose]();
        return lease;
      },
      release() {
        reader[Symbol.dispose]();
        return letGo();
      },
    };
  }

  /** Oldest first. */
  async namesUnder(prefix: string): Promise<string[]> {
    const rows = await this.#database.query<{ name: string }>(LIST_OPEN, [escaped(prefix)]);
    return rows.map(({ name }) => JSON.parse(`"${name}"`));
  }

  async remove(name: string, force: boolean): Promise<boolean> {
    if ((await this.#database.query(REMOVE, [keyOf(name), force])).length > 0) return true;
    const found = await this.#find(name);
    if (!found) return false;
    if (force || found.state === "finished") throw inUse(name);
    const message = `the run of the journal ${name} is not finished; resume it, or pass "force"`;
    throw new SealrunError("invalid_request", message);
  }

  async #find(name: string) {
    type Row = { id: string; state: string; heldUntil: string | null };
    return (await this.#database.query<Row>(FIND, [keyOf(name)]))[0];
  }

  /** Waits for a silent writer's lease to run out. One that renews it is alive, and keeps the journal. */
  async #claim(name: string): Promise<Claim> {
    const writer = crypto.randomUUID();
    for (let seen: string | null | undefined; ; await sleep(POLL_MS)) {
      const [claimed] = await this.#database.query<Claim>(CLAIM, [keyOf(name), writer]);
      if (claimed) return { ...claimed, writer };
      const found = await this.#find(name);
      if (!found) throw new NoSuchJournal(name);
      if (found.heldUntil && found.heldUntil !== (seen ??= found.heldUntil)) throw inUse(name);
    }
  }

  async #download(name: string, id: string) {
    using stack = new DisposableStack();
    try {
      const reader = stack.use(new JournalReader(name, openSpool()));
      let lines = 0;
      for (let page; (page = await this.#database.query<{ line: string }>(READ, [id, lines]))[0];) {
        fs.writeFileSync(reader.descriptor, page.map(({ line }) => `${line}\n`).join(""));
        lines += page.length;
      }
      stack.move();
      return { reader, lines };
    } catch (cause) {
      if (cause instanceof SealrunError) throw cause;
      const message = `cannot copy the journal ${name} to a temporary file (${messageOf(cause)})`;
      throw new SealrunError("unavailable", message, { cause });
    }
  }
}
