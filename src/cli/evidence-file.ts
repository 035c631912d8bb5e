import { openSync, statSync, writeFileSync } from "node:fs";
import { messageOf } from "../contract/errors.js";
import { type Evidence, evidenceLine } from "../contract/evidence.js";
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

type Recorder = (evidence: Evidence) => void;

function openRecorder(flags: "w" | "a", path: string | undefined, inputs: Inputs): Recorder {
  if (path === undefined) return () => {};
  checkEvidencePath(path, inputs);
  try {
    const file = openSync(path, flags);
    return (evidence) => {
      try {
        writeFileSync(file, evidenceLine(evidence));
      } catch (cause) {
        throw new Error(`the evidence was not written to ${path} (${messageOf(cause)})`, { cause });
      }
    };
  } catch (error) {
    throw new UsageError(`cannot write evidence to ${path} (${messageOf(error)})`);
  }
}

/** For one run. Empties the file now, so a run that is killed cannot leave an older success there. */
export const openEvidenceFile = (path: string | undefined, inputs: Inputs): Recorder =>
  openRecorder("w", path, inputs);

/** For many runs. Each line is one append, so several processes can share the file. */
export const openEvidenceLog = (path: string | undefined, inputs: Inputs): Recorder =>
  openRecorder("a", path, inputs);
