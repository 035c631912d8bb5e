import { statSync } from "node:fs";
import { EvidenceLog } from "../evidence/evidence-log.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { UsageError } from "./exit.js";

/** The paths that the command reads. */
type Inputs = (string | undefined)[];

function isSameFile(a: string, b: string): boolean {
  const [first, second] = [a, b].map((path) => statSync(path, { throwIfNoEntry: false }));
  return first !== undefined && first.dev === second?.dev && first.ino === second.ino;
}

export function checkEvidencePath(path: string, inputs: Inputs): void {
  const isInput = inputs.some((input) => input !== undefined && isSameFile(path, input));
  if (!isInput && !/\.[cm]?js$/.test(path)) return;
  const cause = isInput ? "it is one of this run's inputs" : "its name is that of a program";
  throw new UsageError(`cannot write evidence to ${path} (${cause})`);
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
