// The one writer of evidence. A run starts only once the log says so. A line of its end that cannot
// be written is kept and tried again, and no program runs until every such line is in the file.
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import type { Ending } from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { identityOf, isSameFile, isStream, requireOwnKind } from "../contract/output-file.js";
import { VERSION } from "../generated/build.js";
import { type Attestation, digestOf } from "../seal/attestation.js";
import { programDigest } from "../seal/program.js";
import { filesOf, isProgram, referenceIn } from "../seal/reference.js";

/** Past this many unwritten lines, those of requests that ran nothing are only counted. */
const MAX_UNWRITTEN_LINES = 10_000;

const HEAD = '{"time":"0000-00-00T00:00:00.000Z","runId":"';
/** Its first line may be half of one, from a full disk. */
const LOG = {
  name: "evidence",
  isOwn(text: string) {
    const [start = ""] = text.trimStart().slice(0, HEAD.length).split(/\r?\n/);
    return start.length > 1 && HEAD.startsWith(start.replace(/\d/g, "0"));
  },
};

export interface Run {
  /** That of the run's journal or receipt. A run with none gets a new one. */
  runId?: string | undefined;
  pinName?: string | undefined;
  /** The reference's JSON text. */
  text: string;
  codexVersion?: string | undefined;
}

export interface Evidence extends Run, Pick<Ending, "approvers" | "confinement" | "effects"> {
  receipt?: Ending["receipt"];
  salts?: Ending["salts"];
  /** `null` when the outcome is unknown. */
  attestation: Attestation | null;
}

export interface EvidenceOptions extends Pick<Run, "codexVersion"> {
  /** Hears when writing starts to fail. */
  onEvidenceFailure?: ((error: Error) => void) | undefined;
  /** Lines that an earlier process could not write. */
  owed?: string[] | undefined;
  /** Hears of each change to the lines that are owed. */
  onOwed?: ((lines: string[]) => void) | undefined;
}

function fieldsOf({ runId = crypto.randomUUID(), pinName, text, codexVersion }: Run) {
  const reference = referenceIn(text);
  return {
    time: new Date().toISOString(),
    runId,
    pinName,
    requestedSha256: reference ? digestOf(reference.version, filesOf(reference)) : null,
    ...(isProgram(reference) && {
      programName: reference.name,
      programDigest: programDigest(reference),
    }),
    sealrunVersion: VERSION,
    codexVersion,
  };
}

export function evidenceLine(evidence: Evidence): string {
  const { approvers, confinement, attestation, receipt, salts } = evidence;
  const effects = attestation ? evidence.effects : "unknown";
  return JSON.stringify({
    ...fieldsOf(evidence),
    approvers,
    confinement,
    attestation,
    effects,
    receipt,
    salts,
  });
}

/** Several processes can share its file. */
export class EvidenceLog {
  /** Lines that are not in the file yet, oldest first. */
  readonly unwritten: string[];
  readonly #path: string;
  readonly #options: EvidenceOptions;
  #file: number;
  #failure: string | undefined;
  #droppedLines = 0;

  constructor(path: string, options: EvidenceOptions = {}) {
    this.#path = path;
    this.#options = options;
    this.unwritten = options.owed ?? [];
    try {
      this.#file = openLog(path);
    } catch (cause) {
      const message = `cannot write evidence to ${path} (${messageOf(cause)})`;
      throw new SealrunError("invalid_settings", message, { cause });
    }
  }

  /** The run must not start unless this is true. */
  recordStart(run: Run): boolean {
    const fields = fieldsOf({ ...this.#options, ...run });
    return this.#flush() && this.#write(JSON.stringify({ ...fields, started: true }));
  }

  /** Never throws: the line is kept. */
  record(evidence: Evidence): void {
    const ranNothing = evidence.attestation?.parserInputBytes === 0;
    if (ranNothing && this.unwritten.length >= MAX_UNWRITTEN_LINES) this.#droppedLines++;
    else this.unwritten.push(evidenceLine({ ...this.#options, ...evidence }));
    this.#flush(true);
  }

  /** Call it before a program may run. */
  requireWritable(): void {
    if (this.#flush()) return;
    throw new SealrunError("unavailable", "no program can run until its evidence can be written");
  }

  /** Tries once more. If anything is still unwritten, returns an error that holds those lines. */
  finish(): Error | undefined {
    if (this.#flush() && this.#droppedLines === 0) return undefined;
    const parts = [
      this.#failure,
      this.#droppedLines > 0 && `the lines of ${this.#droppedLines} refused requests were lost`,
    ];
    return new Error([parts.filter(Boolean).join("; "), ...this.unwritten].join("\n"));
  }

  /** `isNew` says that nobody has yet been told of the last line. */
  #flush(isNew = false): boolean {
    const { unwritten } = this;
    const owed = unwritten.length - Number(isNew);
    while (unwritten[0] !== undefined && this.#write(unwritten[0])) unwritten.shift();
    if (owed + unwritten.length > 0) this.#options.onOwed?.(unwritten);
    return unwritten.length === 0;
  }

  #write(line: string): boolean {
    try {
      this.#followRotation();
      writeFileSync(this.#file, `${this.#mayEndMidLine() ? "\n" : ""}${line}\n`);
      this.#failure = undefined;
      return true;
    } catch (cause) {
      const message = `the evidence was not written to ${this.#path} (${messageOf(cause)})`;
      if (!this.#failure) this.#options.onEvidenceFailure?.(new Error(message, { cause }));
      this.#failure = message;
      return false;
    }
  }

  /** Log rotation moves the file away, or removes it. */
  #followRotation(): void {
    if (isSameFile(fstatSync(this.#file), identityOf(this.#path))) return;
    const rotated = this.#file;
    this.#file = openLog(this.#path);
    closeSync(rotated);
  }

  /** A full disk can leave half a line, from this process or from another. */
  #mayEndMidLine(): boolean {
    const last = Buffer.alloc(1, "\n");
    try {
      const { size } = fstatSync(this.#file);
      if (size > 0) readSync(this.#file, last, 0, 1, size - 1);
      return last.toString() !== "\n";
    } catch {
      return this.#failure !== undefined; // It can only be written.
    }
  }
}

/** A new log is private, since its lines may hold salts. A pipe, a device and a file that this user may only write are opened for that alone. */
function openLog(path: string): number {
  if (isStream(path)) return openSync(path, "a");
  let file: number;
  try {
    file = openSync(path, "a+", 0o600);
  } catch (error) {
    if (Object(error).code === "EACCES") return openSync(path, "a");
    throw error;
  }
  try {
    requireOwnKind(path, LOG);
    return file;
  } catch (error) {
    closeSync(file);
    throw error;
  }
}
