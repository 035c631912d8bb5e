// The one writer of evidence. A run starts only once the log says so. A line of its end that cannot
// be written is kept and tried again, and no program runs until every such line is in the file.
import type { Ending } from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { VERSION } from "../generated/build.js";
import { type Attestation, digestOf } from "../seal/attestation.js";
import { programDigest } from "../seal/program.js";
import { filesOf, isProgram, referenceIn } from "../seal/reference.js";
import type { SignLine } from "./chain.js";
import { ChainedFile } from "./chained-file.js";

/** Past this many unwritten lines, those of requests that ran nothing are only counted. */
const MAX_UNWRITTEN_LINES = 10_000;

export interface Run extends Pick<Ending, "approvers" | "deciders"> {
  /** That of the run's journal or receipt. A run with none gets a new one. */
  runId?: string | undefined;
  pinName?: string | undefined;
  /** The reference's JSON text. */
  text: string;
  codexVersion?: string | undefined;
  /** The id of the run that it goes on with. */
  resumes?: string | undefined;
}

export interface Evidence extends Run, Pick<Ending, "confinement" | "effects" | "paused"> {
  receipt?: Ending["receipt"];
  salts?: Ending["salts"];
  /** `null` when the outcome is unknown. */
  attestation: Attestation | null;
}

export interface EvidenceOptions extends Pick<Run, "codexVersion"> {
  signLine?: SignLine | undefined;
  /** Hears when writing starts to fail. */
  onEvidenceFailure?: ((error: Error) => void) | undefined;
  /** Lines that an earlier process could not write. */
  owed?: string[] | undefined;
  /** Hears of each change to the lines that are owed. */
  onOwed?: ((lines: string[]) => void) | undefined;
}

function fieldsOf(run: Run) {
  const { runId = crypto.randomUUID(), resumes, pinName, text, codexVersion } = run;
  const reference = referenceIn(text);
  return {
    time: new Date().toISOString(),
    runId,
    resumes,
    pinName,
    requestedSha256: reference ? digestOf(reference.version, filesOf(reference)) : null,
    ...(isProgram(reference) && {
      programName: reference.name,
      programDigest: programDigest(reference),
    }),
    sealrunVersion: VERSION,
    codexVersion,
    approvers: run.approvers,
    deciders: run.deciders,
  };
}

export function evidenceLine(evidence: Evidence): string {
  const { paused, confinement, attestation, receipt, salts } = evidence;
  const effects = attestation ? evidence.effects : "unknown";
  return JSON.stringify({
    ...fieldsOf(evidence),
    paused: paused?.map(({ callId }) => callId),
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
  readonly #file: ChainedFile;
  #failure: string | undefined;
  #droppedLines = 0;

  constructor(path: string, options: EvidenceOptions = {}) {
    this.#path = path;
    this.#options = options;
    this.unwritten = options.owed ?? [];
    try {
      this.#file = new ChainedFile(path, options.signLine);
    } catch (cause) {
      const message = `cannot write evidence to ${path} (${messageOf(cause)})`;
      throw new SealrunError("invalid_settings", message, { cause });
    }
  }

  /** The run must not start unless this is true. Only this line is synced, since a lost end shows. */
  recordStart(run: Run): boolean {
    const fields = fieldsOf({ ...this.#options, ...run });
    return this.#flush() && this.#write(JSON.stringify({ ...fields, started: true }), true);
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

  #write(line: string, syncs = false): boolean {
    try {
      this.#file.append(line);
      if (syncs) this.#file.sync();
      this.#failure = undefined;
      return true;
    } catch (cause) {
      const message = `the evidence was not written to ${this.#path} (${messageOf(cause)})`;
      if (!this.#failure) this.#options.onEvidenceFailure?.(new Error(message, { cause }));
      this.#failure = message;
      return false;
    }
  }
}
