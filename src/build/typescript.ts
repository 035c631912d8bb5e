import { stripTypeScriptTypes } from "node:module";
import { messageOf } from "../contract/errors.js";
import { BuildError } from "./syntax.js";

export const isTypeScript = (path: string): boolean => /\.m?ts$/.test(path);

/** The path under which a source file is listed in a program. */
export const outputPathOf = (path: string): string => path.replace(/\.m?ts$/, ".mjs");

const ONLY_ERASABLE =
  "sealrun only blanks types, so use plain JavaScript here, such as an object in place of an enum. " +
  `TypeScript's option "erasableSyntaxOnly" finds every such place.`;

/** Replaces types with spaces, exactly as Node does when it runs the file. */
export function blankTypes(path: string, text: string): string {
  // Node announces that this function is experimental, which an author can do nothing about.
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return stripTypeScriptTypes(text);
  } catch (error) {
    if (!(error instanceof Error && "code" in error)) throw error;
    const [line = ""] = /^:\d+/.exec(error.stack ?? "") ?? [];
    const advice = error.code === "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX" ? `\n  ${ONLY_ERASABLE}` : "";
    throw new BuildError(`${path}${line}: ${messageOf(error)}${advice}`);
  } finally {
    process.emitWarning = emitWarning;
  }
}
