// The files that hold the records of one run: `--attestation` and `--receipt`.
import { chmodSync, closeSync, openSync, realpathSync, writeFileSync } from "node:fs";
import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import {
  identityOf,
  isSameFile,
  isStream,
  type OutputKind,
  requireOwnKind,
} from "../../contract/output-file.js";
import { type Evidence, evidenceLine } from "../../evidence/evidence-log.js";
import type { RunFlags } from "../definitions/flags.js";
import { UsageError, warn } from "../exit.js";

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

/** Only the receipt is for others: an evidence line holds the salts too. */
const modeOf = (kind: Kind) => (kind === "receipt" ? 0o666 : 0o600);

export class RunRecords {
  /** Whether a file holds the record of an earlier run. */
  hasEarlier = false;
  /** A stream stays open. A file is written by its name, in case it is removed meanwhile. */
  readonly #files = new Map<Kind, { path: string; stream: number | undefined }>();
  readonly #taken: (string | undefined)[];

  /** Changes no file's content. */
  constructor({ attestation, receipt, input }: RunFlags, { host, policy }: Settings) {
    // These may be empty or hold a record, and still be in use.
    this.#taken = [host.evidence, policy.revoked, input];
    if (attestation !== undefined) this.#claim("attestation", attestation);
    if (receipt === undefined) return;
    this.#claim("receipt", receipt);
    if (!isStream(receipt)) this.#claim("salts", `${realpathSync(receipt)}.salts`);
  }

  #claim(kind: Kind, path: string): void {
    if (requireOwnKind(path, KINDS[kind]) !== undefined) this.hasEarlier = true;
    try {
      const file = openSync(path, "a", modeOf(kind));
      const stream = isStream(path) ? file : undefined;
      if (stream === undefined) closeSync(file);
      const isTaken = (other = "") => isSameFile(identityOf(path), identityOf(other));
      if (stream === undefined && this.#taken.some(isTaken)) throw new Error("it has another use");
      if (kind === "salts") chmodSync(path, modeOf(kind));
      this.#taken.push(path);
      this.#files.set(kind, { path, stream });
    } catch (error) {
      throw new UsageError(`cannot write ${KINDS[kind].name} to ${path} (${messageOf(error)})`);
    }
  }

  empty(): void {
    this.hasEarlier = false;
    for (const { path, stream } of this.#files.values()) {
      if (stream === undefined) writeFileSync(path, "");
    }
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
    for (const [kind, { path, stream }] of this.#files) {
      try {
        writeFileSync(stream ?? path, lines[kind] ? `${lines[kind]}\n` : "", {
          mode: modeOf(kind),
        });
      } catch (error) {
        const what = kind === "attestation" ? "evidence" : kind;
        faults.push(`the ${what} was not written to ${path} (${messageOf(error)})`, lines[kind]);
      }
    }
    if (faults.length > 0) throw new Error(faults.join("\n"));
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
