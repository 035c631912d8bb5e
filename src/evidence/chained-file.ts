// Appends to a log that several processes share, and that something else may rotate. A small file
// beside it remembers the last line, so that the chain goes on in a new file, and shows a cut end.
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import * as v from "valibot";
import { addon } from "../addon/addon.js";
import { identityOf, isSameFile, isStream, requireOwnKind } from "../contract/output-file.js";
import { orElse } from "../plumbing/or-else.js";
import {
  beginsAsEvidence,
  chained,
  linesIn,
  type Link,
  LinkSchema,
  readChained,
  requireSigner,
  type SignLine,
  withLoose,
} from "./chain.js";

const { O_CREAT, O_NOFOLLOW, O_RDWR } = fs.constants;
/** A writer holds the lock for one line, unless it is frozen or meets a long log that has no chain yet. */
const LOCK_MS = 10_000;
const TAIL_BYTES = 2 ** 12;
/** Every note has this length, so that one write replaces all of it. */
const NOTE_LENGTH = 288;

const LOG = {
  name: "evidence",
  isOwn(text: string) {
    const [start = ""] = text.trimStart().split(/\r?\n/, 1);
    return start.length > 1 && beginsAsEvidence(start);
  },
};

const NoteText = v.pipe(v.string(), v.parseJson(), LinkSchema);
const sleeper = new Int32Array(new SharedArrayBuffer(4));

const later = (a: Link | undefined, b: Link | undefined) =>
  (b?.number ?? 0) > (a?.number ?? 0) ? b : a;

export class ChainedFile {
  readonly #path: string;
  readonly #sign: SignLine | undefined;
  /** Absent for a pipe or a device, whose chain is this process's alone. */
  readonly #notePath: string | undefined;
  #file: number;
  #last: Link | undefined;
  /** The file's size after this process's own last line. */
  #size = -1;
  #mayBeTorn = false;

  constructor(path: string, sign: SignLine | undefined) {
    this.#path = path;
    this.#sign = sign;
    this.#file = openLog(path);
    this.#notePath = isStream(path) ? undefined : notePathOf(path);
    requireSigner(this.#notePath ? readNote(this.#notePath) : undefined, sign);
  }

  append(json: string): void {
    using locks = new DisposableStack();
    const note = this.#openNote(locks);
    this.#followRotation();
    if (this.#notePath) lock(this.#file, locks);
    const { last, loose, isTorn } = this.#readTail();
    const noted = note === undefined ? undefined : readNote(note);
    const { text, link } = chained(json, later(later(last, noted), this.#last), loose, this.#sign);
    this.#mayBeTorn = true;
    fs.writeFileSync(this.#file, `${isTorn ? "\n" : ""}${text}\n`);
    [this.#last, this.#size, this.#mayBeTorn] = [link, fs.fstatSync(this.#file).size, false];
    // The line is in the log, where the next writer finds it too.
    if (note) orElse(() => fs.writeSync(note, JSON.stringify(link).padEnd(NOTE_LENGTH), 0), 0);
  }

  sync(): void {
    if (this.#notePath) fs.fdatasyncSync(this.#file);
  }

  /** Undefined if this user cannot write the log's directory. */
  #openNote(locks: DisposableStack): number | undefined {
    const path = this.#notePath;
    const mode = fs.fstatSync(this.#file).mode & 0o666;
    if (path === undefined) return undefined;
    const note = orElse(() => fs.openSync(path, O_RDWR | O_CREAT | O_NOFOLLOW, mode), undefined);
    if (note !== undefined) lock(locks.adopt(note, fs.closeSync), locks);
    return note;
  }

  /** Log rotation moves the file away, or removes it. */
  #followRotation(): void {
    if (isSameFile(fs.fstatSync(this.#file), identityOf(this.#path))) return;
    const rotated = this.#file;
    this.#last = later(this.#readTail().last, this.#last);
    [this.#file, this.#size] = [openLog(this.#path), -1];
    fs.closeSync(rotated);
  }

  /** The last chained line, and the digest of what follows it. */
  #readTail(): { last?: Link | undefined; loose: string; isTorn: boolean } {
    const { size } = fs.fstatSync(this.#file);
    const end = Buffer.alloc(1);
    const mayRead = size > 0 && size !== this.#size;
    if (!mayRead || !orElse(() => fs.readSync(this.#file, end, 0, 1, size - 1), 0)) {
      return { loose: "", isTorn: this.#mayBeTorn && (size > 0 ? mayRead : !this.#notePath) };
    }
    for (let length = TAIL_BYTES; ; length *= 16) {
      let last: Link | undefined;
      let loose = "";
      for (const { text } of linesIn(this.#file, Math.max(size - length, 0))) {
        const line = readChained(text);
        if (line) [last, loose] = [line, ""];
        else loose = withLoose(loose, text);
      }
      if (last || length >= size) return { last, loose, isTorn: end.toString() !== "\n" };
    }
  }
}

function notePathOf(log: string): string {
  const real = fs.realpathSync(log);
  return join(dirname(real), `.${basename(real)}.head`);
}

/** The last line that the notes beside any of these logs know of. */
export function lastNoted(logs: string[]): Link | undefined {
  return logs.map((log) => orElse(() => readNote(notePathOf(log)), undefined)).reduce(later);
}

function readNote(note: number | string): Link | undefined {
  return orElse(() => v.parse(NoteText, fs.readFileSync(note, "utf8")), undefined);
}

/** It blocks, since a run's evidence is written before its client hears of it. */
function lock(file: number, locks: DisposableStack): void {
  for (const deadline = performance.now() + LOCK_MS; !addon().setLock(file, true);) {
    if (performance.now() > deadline) throw new Error("another process keeps it locked");
    Atomics.wait(sleeper, 0, 0, Math.random());
  }
  locks.defer(() => addon().setLock(file, false));
}

/** A new log is private, since its lines may hold salts. A pipe, a device and a file that this user may only write are opened for that alone. */
function openLog(path: string): number {
  if (isStream(path)) return fs.openSync(path, "a");
  let file: number;
  try {
    file = fs.openSync(path, "a+", 0o600);
  } catch (error) {
    if (Object(error).code === "EACCES") return fs.openSync(path, "a");
    throw error;
  }
  try {
    requireOwnKind(path, LOG);
    return file;
  } catch (error) {
    fs.closeSync(file);
    throw error;
  }
}
