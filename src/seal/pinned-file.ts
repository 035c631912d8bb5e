// What both kinds of reference say about a file.
import * as v from "valibot";
import { integerBetween } from "../plumbing/schema.js";

export interface PinnedFile {
  path: string;
  byteCount: number;
  sha256: string;
}

const MAX_PATH_BYTES = 4096;

export const PATH_RULE =
  `must be a relative path of at most ${MAX_PATH_BYTES} bytes, in well-formed Unicode, ` +
  `with no empty, "." or ".." component, NUL or backslash`;

export function isReferencePath(path: string): boolean {
  return (
    Buffer.byteLength(path) <= MAX_PATH_BYTES &&
    path.isWellFormed() &&
    !path.includes("\0") &&
    !path.includes("\\") &&
    path.split("/").every((name) => name !== "" && name !== "." && name !== "..")
  );
}

export const Sha256 = v.pipe(
  v.string(),
  v.regex(/^[0-9a-f]{64}$/, "must be 64 lower-case hex digits"),
);

export const PINNED_FILE_FIELDS = {
  path: v.pipe(v.string(), v.check(isReferencePath, PATH_RULE)),
  byteCount: integerBetween(1, Number.MAX_SAFE_INTEGER),
  sha256: Sha256,
};
