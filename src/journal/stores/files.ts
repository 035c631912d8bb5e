// The default store. A journal's name is the path of its file, and a lock keeps it to one writer.
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { addon } from "../../addon/addon.js";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { readStart } from "../../contract/output-file.js";
import { orElse } from "../../plumbing/or-else.js";
import type { Policy } from "../../seal/authenticate.js";
import { JournalReader, openJournalFile } from "../reader.js";
import { requireTrustedFile } from "./ownership.js";
import {
  alreadyExists,
  type HeldJournal,
  inUse,
  type JournalStore,
  type LineSink,
} from "./store.js";

const { O_APPEND, O_CREAT, O_EXCL, O_RDWR, O_WRONLY } = fs.constants;
const JOURNAL_START = /^.{0,512}sealrun-journal-v\d|"asksApproval": ?(true|false)/s;
const syncData = promisify(fs.fdatasync);

function lock(file: number, path: string): void {
  if (!addon().setLock(file, true)) throw inUse(path);
}

function cannotCreate(path: string, cause: unknown): SealrunError {
  if (Object(cause).code === "EEXIST") return alreadyExists(path);
  const message = `cannot write the journal ${path} (${messageOf(cause)})`;
  return new SealrunError("invalid_settings", message, { cause });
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

class FileSink implements LineSink {
  readonly #file: number;
  /** Where the last whole line of an earlier run ends. A torn one after it is dropped. */
  #earlierEnd: number | undefined;
  #syncing: Promise<void> | undefined;

  /** Takes over a descriptor that is locked, and open for appending. */
  constructor(file: number, earlierEnd?: number) {
    this.#file = file;
    this.#earlierEnd = earlierEnd;
  }

  append(lines: string[]): void {
    const earlierEnd = this.#earlierEnd;
    this.#earlierEnd = undefined;
    if (earlierEnd !== undefined) fs.ftruncateSync(this.#file, earlierEnd);
    fs.writeFileSync(this.#file, `${earlierEnd === undefined ? "" : "\n"}${lines.join("\n")}\n`);
  }

  sync(): Promise<void> {
    return (this.#syncing = syncData(this.#file));
  }

  async close(syncs: boolean): Promise<void> {
    try {
      await this.#syncing;
      if (syncs) await this.sync();
    } finally {
      addon().setLock(this.#file, false);
      fs.closeSync(this.#file);
    }
  }
}

/** `JournalStore.hold`, for a caller that cannot wait. */
export function holdFile(path: string, policy: Policy): HeldJournal {
  using stack = new DisposableStack();
  const reader = stack.use(new JournalReader(path, openJournalFile(path, O_RDWR | O_APPEND)));
  requireTrustedFile(reader, policy);
  lock(reader.descriptor, path);
  stack.move();
  return {
    reader,
    takeOver: ({ endOfText }) => new FileSink(reader.descriptor, endOfText),
    release: () => reader[Symbol.dispose](),
  };
}

/** Also true of one that an editor has damaged, or that cannot be read, since those must not go unnoticed. */
function mayBeJournal(path: string): boolean {
  if (!orElse(() => fs.statSync(path).isFile(), false)) return false;
  const start = orElse(() => readStart(path, 2 ** 16).replaceAll("\0", ""), undefined);
  return start === undefined || JOURNAL_START.test(start);
}

export const FILES: JournalStore = {
  create(path, firstLine) {
    let file: number | undefined;
    try {
      file = fs.openSync(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0o600);
      lock(file, path);
      const sink = new FileSink(file);
      sink.append([firstLine]);
      syncDirectory(dirname(path));
      return sink;
    } catch (cause) {
      if (file !== undefined) {
        fs.closeSync(file);
        fs.rmSync(path, { force: true });
      }
      throw cannotCreate(path, cause);
    }
  },
  async requireNew(path) {
    try {
      if (path === "") throw new Error("its name is empty");
      fs.accessSync(dirname(path), fs.constants.W_OK);
      if (!fs.lstatSync(path, { throwIfNoEntry: false })) return;
    } catch (cause) {
      throw cannotCreate(path, cause);
    }
    throw alreadyExists(path);
  },
  read: async (path) => new JournalReader(path),
  hold: async (path, policy) => holdFile(path, policy),
  async namesUnder(directory) {
    try {
      const names = fs.readdirSync(directory, { recursive: true, encoding: "utf8" });
      return names
        .map((name) => join(directory, name))
        .filter(mayBeJournal)
        .toSorted();
    } catch (cause) {
      const message = `cannot list the journals in ${directory} (${messageOf(cause)})`;
      throw new SealrunError("invalid_settings", message, { cause });
    }
  },
};
