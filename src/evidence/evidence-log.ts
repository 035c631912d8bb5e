// The one writer of evidence. A line that cannot be written is kept and tried again, and no program
// runs until every such line is in the file.
import { fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { messageOf, SealrunError } from "../contract/errors.js";
import { VERSION } from "../generated/build.js";
import type { Subscriber } from "../runtime/observer.js";
import { type Attestation, digestOf } from "../seal/attestation.js";
import { programDigest } from "../seal/program.js";
import { filesOf, isProgram, referenceIn } from "../seal/reference.js";
import type { Approver, Receipt } from "../session/backend.js";

/** Past this many unwritten lines, those of requests that ran nothing are only counted. */
const MAX_UNWRITTEN_LINES = 10_000;

export interface Evidence {
  /** That of the run's journal or receipt. A run with neither gets a new one. */
  runId?: string | undefined;
  receipt?: Receipt | undefined;
  pinName?: string | undefined;
  /** The reference's JSON text. */
  program: string;
  codexVersion?: string | undefined;
  /** `null` when the outcome is unknown. */
  attestation: Attestation | null;
  approvers?: Approver[] | undefined;
  /** Present when something that the program started may have been left half done. */
  effects?: "unknown" | undefined;
}

function toLine({
  runId = crypto.randomUUID(),
  receipt,
  pinName,
  program,
  codexVersion,
  attestation,
  approvers,
  effects,
}: Evidence): string {
  const reference = referenceIn(program);
  return JSON.stringify({
    time: new Date().toISOString(),
    runId,
    pinName,
    requestedSha256: reference ? digestOf(reference.version, filesOf(reference)) : null,
    ...(isProgram(reference) && {
      programName: reference.name,
      programDigest: programDigest(reference),
    }),
    approvers,
    sealrunVersion: VERSION,
    codexVersion,
    attestation,
    effects: attestation ? effects : "unknown",
    receipt,
  });
}

export class EvidenceLog {
  /** Lines that are not in the file yet, oldest first. */
  readonly unwritten: string[] = [];
  /** Hears when writing starts to fail. */
  onFailure: ((error: Error) => void) | undefined;
  readonly #path: string;
  readonly #writer: number;
  /** Absent for a pipe, a device, or a file that this user may only write. */
  readonly #reader: number | undefined;
  #failure: string | undefined;
  #droppedLines = 0;

  /** With `"w"` the file is emptied. With `"a"` several processes can share it. */
  constructor(path: string, flags: "w" | "a") {
    this.#path = path;
    try {
      this.#writer = openSync(path, flags);
    } catch (cause) {
      const message = `cannot write evidence to ${path} (${messageOf(cause)})`;
      throw new SealrunError("invalid_settings", message, { cause });
    }
    this.#reader = fstatSync(this.#writer).isFile() ? openIfReadable(path) : undefined;
  }

  /** Records every reference that a runtime is asked for. */
  readonly subscriber: Subscriber = (request) =>
    request.mode === "raw"
      ? undefined
      : {
          ended: ({ attestation = null, approvers, runId }) =>
            this.record({ ...request, attestation, approvers, runId }),
        };

  /** Never throws: a failure goes to `onFailure`, and the line is kept. */
  record(evidence: Evidence): void {
    const ranNothing = evidence.attestation?.parserInputBytes === 0;
    if (ranNothing && this.unwritten.length >= MAX_UNWRITTEN_LINES) this.#droppedLines++;
    else this.unwritten.push(toLine(evidence));
    this.#flush();
  }

  /** Call it before a program may run. */
  requireWritable(): void {
    if (this.#flush()) return;
    throw new SealrunError("unavailable", "no program can run until its evidence can be written");
  }

  /** Tries once more. If anything is still unwritten, throws an error that holds those lines. */
  finish(): void {
    if (this.#flush() && this.#droppedLines === 0) return;
    const parts = [
      this.#failure,
      this.#droppedLines > 0 && `the lines of ${this.#droppedLines} refused requests were lost`,
    ];
    throw new Error([parts.filter(Boolean).join("; "), ...this.unwritten].join("\n"));
  }

  #flush(): boolean {
    try {
      for (let line; (line = this.unwritten[0]) !== undefined; this.unwritten.shift()) {
        writeFileSync(this.#writer, `${this.#mayEndMidLine() ? "\n" : ""}${line}\n`);
        this.#failure = undefined;
      }
      return true;
    } catch (cause) {
      const message = `the evidence was not written to ${this.#path} (${messageOf(cause)})`;
      if (!this.#failure) this.onFailure?.(new Error(message, { cause }));
      this.#failure = message;
      return false;
    }
  }

  /** A full disk can leave half a line, from this process or from another. */
  #mayEndMidLine(): boolean {
    if (this.#reader === undefined) return this.#failure !== undefined;
    const { size } = fstatSync(this.#reader);
    const last = Buffer.alloc(1, "\n");
    if (size > 0) readSync(this.#reader, last, 0, 1, size - 1);
    return last.toString() !== "\n";
  }
}

function openIfReadable(path: string): number | undefined {
  try {
    return openSync(path, "r");
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === "EACCES") return undefined;
    throw error;
  }
}
