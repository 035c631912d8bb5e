import * as modules from "node:module";
import { messageOf } from "../contract/errors.js";
import { findRegroupedCast } from "./casts.js";
import { BuildError } from "./syntax.js";

export const isTypeScript = (path: string): boolean => /\.m?ts$/.test(path);

/** The path under which a source file is listed in a program. */
export const outputPathOf = (path: string): string => path.replace(/\.m?ts$/, ".mjs");

const ONLY_ERASABLE =
  "sealrun only blanks types, so use plain JavaScript here, such as an object in place of an enum. " +
  `TypeScript's option "erasableSyntaxOnly" finds every such place.`;

const REGROUPED =
  "without its type, this cast would be grouped with other operands. " +
  "Add parentheses, as in (a + b as number) * 2 or a + (b as number) * 2.";

/** TypeScript that needs compiling. */
export class NotErasable extends BuildError {}

/** Replaces types with spaces as Node does when it runs the file, unless that changes its meaning. */
export function blankTypes(path: string, text: string): string {
  const blanked = blankAsNode(path, text);
  const line = findRegroupedCast(text, blanked);
  if (line !== undefined) throw new BuildError(`${path}:${line}: ${REGROUPED}`);
  return blanked;
}

function blankAsNode(path: string, text: string): string {
  // Node announces that this function is experimental, which an author can do nothing about.
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return modules.stripTypeScriptTypes(text);
  } catch (error) {
    if (!(error instanceof Error && "code" in error)) throw error;
    const [line = ""] = /^:\d+/.exec(error.stack ?? "") ?? [];
    // Newer releases of Node find a regrouped cast themselves.
    if (/bind differently|expression grouping/.test(error.message)) {
      throw new BuildError(`${path}${line}: ${REGROUPED}`);
    }
    const message = `${path}${line}: ${messageOf(error)}`;
    if (error.code !== "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX") throw new BuildError(message);
    throw new NotErasable(`${message}\n  ${ONLY_ERASABLE}`);
  } finally {
    process.emitWarning = emitWarning;
  }
}
