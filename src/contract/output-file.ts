// The one rule for a file that the operator names as an output: it may be new, or empty, or hold
// what this output would put there. Any other file is somebody's work, and is left alone.
import { closeSync, fstatSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { messageOf, SealrunError } from "./errors.js";

/** Longer than any one record. */
const MOST_READ_BYTES = 4 * 2 ** 20;

export interface OutputKind {
  /** As in "a receipt". */
  name: string;
  /** Given the file's text, or the start of a long one. It may throw in place of saying no. */
  isOwn: (text: string) => boolean;
}

export function readStart(path: string, size: number): string {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.alloc(Math.min(size, MOST_READ_BYTES));
    return new TextDecoder().decode(bytes.subarray(0, readSync(file, bytes)));
  } finally {
    closeSync(file);
  }
}

type Identity = Pick<Stats, "dev" | "ino"> | undefined;

export const identityOf = (path: string): Identity => statSync(path, { throwIfNoEntry: false });
export const isSameFile = (a: Identity, b: Identity) => a && a.dev === b?.dev && a.ino === b.ino;

/** A pipe, a device, or this process's own output. Such a file is only ever added to. */
export function isStream(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() === false || [1, 2].some((own) => isSameFile(stats, fstatSync(own)));
}

/** Returns the record that the file holds, if any. */
export function requireOwnKind(path: string, { name, isOwn }: OutputKind): string | undefined {
  let why = "";
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    const text = stats && !isStream(path) ? readStart(path, stats.size) : "";
    if (text.trim() === "") return undefined;
    if (isOwn(text)) return text;
  } catch (error) {
    if (!(error instanceof SyntaxError)) why = ` (${messageOf(error)})`;
  }
  const message = `${path} was left alone, because it holds something other than ${name}${why}`;
  throw new SealrunError("invalid_settings", message);
}
