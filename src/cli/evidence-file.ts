import { openSync, statSync, writeFileSync } from "node:fs";
import { messageOf } from "../contract/errors.js";
import { type Evidence, evidenceLine } from "../contract/evidence.js";
import { UsageError } from "./exit.js";

function isSameFile(a: string, b: string): boolean {
  const [first, second] = [a, b].map((path) => statSync(path, { throwIfNoEntry: false }));
  return first !== undefined && first.dev === second?.dev && first.ino === second.ino;
}

export function checkEvidencePath(path: string, inputs: (string | undefined)[]): void {
  const isInput = inputs.some((input) => input !== undefined && isSameFile(path, input));
  if (!isInput && !/\.[cm]?js$/.test(path)) return;
  const cause = isInput ? "it is one of this run's inputs" : "its name is that of a program";
  throw new UsageError(`cannot write evidence to ${path} (${cause})`);
}

/**
 * Empties the file now, so that a run which is killed cannot leave an older success there, and
 * returns the function that records this run.
 */
export function openEvidenceFile(
  path: string | undefined,
  inputs: (string | undefined)[],
): (evidence: Evidence) => void {
  if (path === undefined) return () => {};
  checkEvidencePath(path, inputs);
  try {
    const file = openSync(path, "w");
    return (evidence) => {
      try {
        writeFileSync(file, evidenceLine(evidence));
      } catch (cause) {
        throw new Error(`the evidence was not written to ${path} (${messageOf(cause)})`, { cause });
      }
    };
  } catch (error) {
    throw new UsageError(`cannot write the attestation to ${path} (${messageOf(error)})`);
  }
}
