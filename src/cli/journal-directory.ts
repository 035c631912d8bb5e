import { accessSync, constants, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, SealrunError } from "../contract/errors.js";
import { recordTo } from "../journal/recorder.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { UsageError, warn } from "./exit.js";

/** Gives each cell a journal in the directory, and runs none that cannot have one. */
export function keepJournals(supervisor: Supervisor, directory: string | undefined): void {
  if (directory === undefined) return;
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    accessSync(directory, constants.W_OK | constants.X_OK);
  } catch (error) {
    throw new UsageError(`cannot write journals in ${directory} (${messageOf(error)})`);
  }
  const absolute = resolve(directory);
  const open = recordTo({ path: (runId) => join(absolute, `${runId}.jsonl`), isResumable: false });
  let isFailing = false;
  supervisor.journal = (request) => {
    try {
      const journal = open(request);
      isFailing = false;
      return journal;
    } catch (error) {
      // The cause names a path, so it is for the operator alone.
      if (!isFailing) warn(messageOf(error));
      isFailing = true;
      throw new SealrunError("unavailable", "no program can run until its journal can be written");
    }
  };
}
