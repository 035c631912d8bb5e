import { statSync } from "node:fs";
import { messageOf } from "../contract/errors.js";
import { destinationOf } from "../plumbing/replace-file.js";
import { UsageError } from "./exit.js";

/** Refuses an `--out` that cannot be meant, before any work is done. */
export async function checkOutFile(out: string): Promise<void> {
  try {
    if (out === "-" || out === "") throw new Error("--out takes the name of a file");
    const destination = await destinationOf(out);
    if (statSync(destination, { throwIfNoEntry: false })?.isFile() === false) {
      throw new Error("it is not a regular file");
    }
  } catch (error) {
    throw new UsageError(`cannot write ${out}: ${messageOf(error)}`);
  }
}
