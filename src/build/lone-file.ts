// Whether a file can run by itself, as a source reference needs. The file is parsed, and never run.
import { BuildError, importsOf, lineOf, parseModule } from "./syntax.js";

/** A syntax tree takes many times the memory of its text. */
export const MAX_CHECKED_BYTES = 4 * 2 ** 20;

const USE_BUILD = 'Use "sealrun build" to make a program of it.';

export function whyItCannotRun(path: string, text: string): string | undefined {
  try {
    const [first] = importsOf(parseModule(path, text));
    if (!first) return undefined;
    const specifier = JSON.stringify(first.specifier);
    return `${path} cannot run, because line ${lineOf(first.literal)} imports ${specifier}. ${USE_BUILD}`;
  } catch (error) {
    if (!(error instanceof BuildError)) throw error;
    return /\.[cm]?tsx?$/.test(path)
      ? `${path} cannot run, because it is TypeScript. ${USE_BUILD}`
      : `${path} cannot run, because it is not a JavaScript module (${error.message})`;
  }
}
