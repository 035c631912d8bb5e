// The journals that `host.journalDir` asks for.
import { accessSync, constants, mkdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SealrunError } from "../contract/errors.js";
import type { JournalSource } from "./cell-journal.js";
import { recordTo } from "./recorder.js";

/** Gives each cell a journal in the directory, and lets none run that cannot have one. */
export function journalsIn(directory: string, warn: (message: string) => void): JournalSource {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    accessSync(directory, constants.W_OK | constants.X_OK);
  } catch (error) {
    const message = `cannot write journals in ${directory} (${messageOf(error)})`;
    throw new SealrunError("invalid_settings", message);
  }
  const files = recordTo({
    name: (runId) => join(directory, `${runId}.jsonl`),
    isResumable: false,
  });
  let isFailing = false;
  return {
    open(request) {
      try {
        const journal = files.open(request);
        isFailing = false;
        return journal;
      } catch (error) {
        // The cause names a path, so it is for the operator alone.
        if (!isFailing) warn(messageOf(error));
        isFailing = true;
        throw new SealrunError(
          "unavailable",
          "no program can run until its journal can be written",
        );
      }
    },
  };
}
