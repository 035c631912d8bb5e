// Pieces of POSIX shell. All text of a request enters a script through `shellQuote` or `printable`.
import { shellQuote } from "../plumbing/shell.js";

/** The exit status of a script that refuses its request. */
export const REFUSED = 64;

export const words = (list: readonly string[]): string => list.map(shellQuote).join(" ");

/** Ends the script as a failing utility would, with the system's words for the error. */
export const fail = (reason: string): string => `{ echo ${shellQuote(reason)} >&2; exit 1; }`;

export const refuse = (reason: string): string =>
  `{ echo ${shellQuote(reason)} >&2; exit ${REFUSED}; }`;

/** A `printf` format, in one line of printable ASCII, that prints exactly these bytes. */
export function printable(bytes: Buffer): string {
  const octal = (character: string) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return bytes.toString("latin1").replace(/^-|[^ -~]|[%\\']/g, octal);
}
