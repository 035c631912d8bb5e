import { readFileSync, statSync } from "node:fs";
import { EvidenceLog } from "../evidence/evidence-log.js";
import { MAX_KEY_BYTES } from "../receipt/keys.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { UsageError } from "./exit.js";

/** The paths that the command reads. */
type Inputs = (string | undefined)[];

function isSameFile(a: string, b: string): boolean {
  const [first, second] = [a, b].map((path) => statSync(path, { throwIfNoEntry: false }));
  return first !== undefined && first.dev === second?.dev && first.ino === second.ino;
}

/** The file is emptied before the settings are read, and they may name it as the signing key. */
function holdsPrivateKey(path: string): boolean {
  try {
    const stats = statSync(path);
    const mayBeKey = stats.isFile() && stats.size <= MAX_KEY_BYTES;
    return mayBeKey && /^\uFEFF?-----BEGIN PRIVATE KEY-----/m.test(readFileSync(path, "utf8"));
  } catch {
    return false; // What cannot be read is not this run's key.
  }
}

export function checkEvidencePath(path: string, inputs: Inputs, what = "evidence"): void {
  const isInput = inputs.some((input) => input !== undefined && isSameFile(path, input));
  if (!isInput && holdsPrivateKey(path)) {
    throw new UsageError(`cannot write ${what} to ${path} (it holds a private key)`);
  }
  if (!isInput && !/\.[cm]?js$/.test(path)) return;
  const cause = isInput ? "it is one of this run's inputs" : "its name is that of a program";
  throw new UsageError(`cannot write ${what} to ${path} (${cause})`);
}

/** `"w"` is for one run: a run that is killed must not leave an older success in the file. */
export function openEvidence(
  path: string | undefined,
  flags: "w" | "a",
  inputs: Inputs,
): EvidenceLog | undefined {
  if (path === undefined) return undefined;
  checkEvidencePath(path, inputs);
  return new EvidenceLog(path, flags);
}

/** Records each of a runtime's references, and runs none while a line is unwritten. */
export function keepEvidence(supervisor: Supervisor, evidence: EvidenceLog | undefined): void {
  if (!evidence) return;
  if (supervisor.signer) supervisor.signer.signsEveryRun = true;
  supervisor.observer.subscribe(evidence.subscriber);
  supervisor.gates.push((mode) => mode === "reference" && evidence.requireWritable());
}
