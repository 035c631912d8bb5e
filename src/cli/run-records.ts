// The files that hold the records of one run: `--attestation` and `--receipt`.
import {
  closeSync,
  fchmodSync,
  realpathSync,
  fstatSync,
  ftruncateSync,
  openSync,
  statSync,
  writeFileSync,
} from "node:fs";
import type { Settings } from "../config/settings.js";
import { messageOf } from "../contract/errors.js";
import { type OutputKind, requireOwnKind } from "../contract/output-file.js";
import { type Evidence, evidenceLine } from "../evidence/evidence-log.js";
import { UsageError, warn } from "./exit.js";
import type { RunFlags } from "./flags.js";

/** One JSON object with these keys. */
const recordWith = (name: string, ...keys: string[]): OutputKind => ({
  name,
  isOwn: (text) => keys.every((key) => key in Object(JSON.parse(text))),
});

const KINDS = {
  attestation: recordWith("one evidence line", "runId", "requestedSha256", "attestation"),
  receipt: recordWith("a receipt", "payloadType", "payload", "signatures"),
  salts: recordWith("a receipt's salts", "input", "store", "output", "target"),
};

type Kind = keyof typeof KINDS;

export class RunRecords implements Disposable {
  /** Whether a file holds the record of an earlier run. */
  hasEarlier = false;
  readonly #files = new Map<Kind, { path: string; file: number }>();

  constructor({ attestation, receipt }: RunFlags) {
    if (attestation !== undefined) this.#open("attestation", attestation);
    if (receipt === undefined) return;
    this.#open("receipt", receipt);
    // A pipe or a device has no file beside it.
    if (statSync(receipt).isFile()) this.#open("salts", `${realpathSync(receipt)}.salts`);
  }

  #open(kind: Kind, path: string): void {
    if (requireOwnKind(path, KINDS[kind]) !== undefined) this.hasEarlier = true;
    this.requireApart(path);
    try {
      // Only the receipt is for others: an evidence line holds the salts too.
      const file = openSync(path, "a", kind === "receipt" ? 0o666 : 0o600);
      this.#files.set(kind, { path, file });
      if (kind === "salts") fchmodSync(file, 0o600);
    } catch (error) {
      throw new UsageError(`cannot write ${KINDS[kind].name} to ${path} (${messageOf(error)})`);
    }
  }

  /** For the path of another output. */
  requireApart(path: string | undefined): void {
    const stats = path === undefined ? undefined : statSync(path, { throwIfNoEntry: false });
    for (const { file } of stats?.isFile() ? this.#files.values() : []) {
      const { dev, ino } = fstatSync(file);
      if (stats?.dev === dev && stats.ino === ino) throw new UsageError(`two outputs name ${path}`);
    }
  }

  empty(): void {
    for (const { file } of this.#files.values()) if (fstatSync(file).isFile()) ftruncateSync(file);
  }

  /** If that fails, the error holds the records, which cannot be made again. */
  write(evidence: Evidence): void {
    const lines = {
      attestation: evidenceLine(evidence),
      receipt: JSON.stringify(evidence.receipt),
      salts: JSON.stringify(evidence.salts),
    };
    const faults = [];
    if (lines.salts && this.#files.has("receipt") && !this.#files.has("salts")) {
      warn(`the receipt's secret salts are ${lines.salts}`);
    }
    this.empty();
    for (const [kind, { path, file }] of this.#files) {
      try {
        if (lines[kind]) writeFileSync(file, `${lines[kind]}\n`);
      } catch (error) {
        const what = kind === "attestation" ? "evidence" : kind;
        faults.push(`the ${what} was not written to ${path} (${messageOf(error)})`, lines[kind]);
      }
    }
    if (faults.length > 0) throw new Error(faults.join("\n"));
  }

  [Symbol.dispose](): void {
    for (const { file } of this.#files.values()) closeSync(file);
  }
}

/** Whether the run is to ask for a receipt: for its file, or else for its evidence line. */
export function wantsReceipt(
  flags: RunFlags & { host?: string },
  { signingKey, host }: Settings,
): boolean {
  if (flags.receipt !== undefined) {
    if (signingKey !== undefined || flags.host !== undefined) return true;
    throw new UsageError("--receipt needs --signing-key");
  }
  if ((flags.attestation ?? host.evidence) !== undefined) return signingKey !== undefined;
  if (flags.signingKey === undefined) return false;
  throw new UsageError(
    "--signing-key needs --receipt, --attestation or --evidence, to hold the receipt",
  );
}
