// Appends to a journal, of which it is the only writer. After a failure it writes nothing more,
// since that may have left half a line.
import * as fs from "node:fs";
import { dirname } from "node:path";
import { addon } from "../addon/addon.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { chainHash, type Line, withHash } from "./lines.js";
import type { Summary } from "./reader.js";

const { O_APPEND, O_CREAT, O_EXCL, O_WRONLY } = fs.constants;

/** Throws unless this descriptor is now the journal's one writer. */
export function lockJournal(file: number, path: string): void {
  if (addon().setLock(file, true)) return;
  throw new SealrunError("unavailable", `the journal ${path} is in use by another run`);
}

function alreadyExists(path: string): SealrunError {
  const message = `the journal ${path} already exists; resume it, or name a new file`;
  return new SealrunError("invalid_settings", message);
}

function cannotCreate(path: string, cause: unknown): SealrunError {
  if (Object(cause).code === "EEXIST") return alreadyExists(path);
  const message = `cannot write the journal ${path} (${messageOf(cause)})`;
  return new SealrunError("invalid_settings", message, { cause });
}

/** Refuses what `JournalWriter.create` would, for a command that has other work to do before that. */
export function requireNewJournal(path: string): void {
  try {
    if (path === "") throw new Error("its name is empty");
    fs.accessSync(dirname(path), fs.constants.W_OK);
    if (!fs.lstatSync(path, { throwIfNoEntry: false })) return;
  } catch (cause) {
    throw cannotCreate(path, cause);
  }
  throw alreadyExists(path);
}

export class JournalWriter {
  /** That of the latest line. */
  hash = "";
  /** Hears of the first failure. */
  onFailure: ((cause: string) => void) | undefined;
  #failure: string | undefined;
  readonly #file: number;
  #unwritten = "";
  /** What waits for the sync that is under way, and what waits for the next. */
  #syncing: (() => void)[] | undefined;
  #waiting: (() => void)[] = [];
  #isClosed = false;

  /** Takes over a descriptor that is locked, and open for appending. */
  private constructor(file: number) {
    this.#file = file;
  }

  /** An existing file is refused, so that a scheduler's retry cannot erase a record. */
  static create(path: string, start: Line): JournalWriter {
    let file: number | undefined;
    try {
      file = fs.openSync(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0o600);
      lockJournal(file, path);
      const writer = new JournalWriter(file);
      writer.add(start);
      writer.#write();
      syncDirectory(dirname(path));
      return writer;
    } catch (cause) {
      if (file !== undefined) {
        fs.closeSync(file);
        fs.rmSync(path, { force: true });
      }
      throw cannotCreate(path, cause);
    }
  }

  /** Goes on from the last whole line. A torn one is dropped. */
  static reopen(file: number, { hash, endOfText }: Summary): JournalWriter {
    const writer = new JournalWriter(file);
    writer.hash = hash;
    writer.#unwritten = "\n";
    writer.#attempt(() => fs.ftruncateSync(file, endOfText));
    return writer;
  }

  get failure(): string | undefined {
    return this.#failure;
  }

  /** The line is written by the next of the methods below. */
  add(line: Line): void {
    this.#attempt(() => {
      const body = JSON.stringify(line).slice(0, -1);
      this.hash = chainHash(this.hash, body);
      this.#unwritten += `${withHash(body, this.hash)}\n`;
    });
  }

  write(): boolean {
    return this.#attempt(() => this.#write());
  }

  /** Acts once every line so far is on disk, or never. Calls that come together share a sync. */
  afterSync(act: () => void): void {
    if (this.#waiting.push(act) === 1) queueMicrotask(() => this.#syncSoon());
  }

  /** Blocks, for the end of a run, when there is no later moment. */
  syncNow(): void {
    const acts = [...(this.#syncing?.splice(0) ?? []), ...this.#waiting.splice(0)];
    if (acts.length > 0 && this.#writeAndSync()) for (const act of acts) act();
  }

  /** Writes and syncs what is left. Whatever was waiting is dropped. */
  close(): void {
    this.#writeAndSync();
    this.#isClosed = true;
    addon().setLock(this.#file, false);
    if (!this.#syncing) fs.closeSync(this.#file);
  }

  #syncSoon(): void {
    if (this.#syncing || this.#waiting.length === 0 || !this.write()) return;
    const acts = (this.#syncing = this.#waiting.splice(0));
    fs.fdatasync(this.#file, (error) => {
      this.#syncing = undefined;
      if (this.#isClosed) return fs.closeSync(this.#file);
      if (error) this.#fail(error);
      for (const act of acts) if (this.#failure === undefined && !this.#isClosed) act();
      this.#syncSoon();
    });
  }

  #writeAndSync(): boolean {
    return this.write() && this.#attempt(() => fs.fdatasyncSync(this.#file));
  }

  #write(): void {
    const text = this.#unwritten;
    this.#unwritten = "";
    fs.writeFileSync(this.#file, text);
  }

  #attempt(act: () => void): boolean {
    if (this.#failure !== undefined || this.#isClosed) return false;
    try {
      act();
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  #fail(error: unknown): void {
    this.#failure ??= `the journal could not be written (${messageOf(error)})`;
    this.onFailure?.(this.#failure);
  }
}

/** Without this, a power cut could lose the file's name, and with it the record of its calls. */
function syncDirectory(path: string): void {
  const directory = fs.openSync(path, "r");
  try {
    fs.fsyncSync(directory);
  } finally {
    fs.closeSync(directory);
  }
}
