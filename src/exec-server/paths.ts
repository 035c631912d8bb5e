// Codex names its own directory, which stands for the target's. Any other path is the target's own.
import { join, relative, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import * as v from "valibot";
import { SealrunError } from "../contract/errors.js";
import { isWithin } from "../plumbing/paths.js";

const MAX_URI_LENGTH = 16_384;

function moved(path: string, from: string, to: string): string {
  return isWithin(from, path) ? join(to, relative(from, path)) : path;
}

/** Text that a shell can be given. */
export const Text = v.pipe(
  v.string(),
  v.check((text) => !text.includes("\0"), "must not hold NUL"),
);

export class PathMap {
  readonly local: string;
  readonly remote: string;
  /** The schema of a `file:` URI, whose output is the path on the target. */
  readonly Path: v.GenericSchema<unknown, string>;

  constructor(local: string, remote: string) {
    if (local !== remote && isWithin(local, remote)) {
      const message = `the target's ${remote} would also name a path within ${local}, which stands for it; start from another directory`;
      throw new SealrunError("invalid_settings", message);
    }
    this.local = local;
    this.remote = remote;
    this.Path = v.pipe(
      v.string(),
      v.maxLength(MAX_URI_LENGTH, "is too long"),
      v.rawTransform(({ dataset, addIssue, NEVER }) => {
        try {
          return moved(resolve(fileURLToPath(dataset.value)), local, remote);
        } catch {
          addIssue({ message: "must be an absolute file: URI, in UTF-8" });
          return NEVER;
        }
      }),
      Text,
    );
  }

  toUri(remotePath: string): string {
    return pathToFileURL(moved(remotePath, this.remote, this.local)).href;
  }
}
