// Makes a function of the model's text, whichever form that has. Every character keeps its line, and
// nearly every one its column, so that an error can point into the text.
import type { Dialect } from "../../../backend/code-protocol.js";
import { type Body, LONE_SPAN, MAYBE_FENCE, type Parsed, TextFault } from "./body.js";
import { unfencedAsInVersion1 } from "./version-1.js";

/** The name of the model's text in a stack. */
export const SCRIPT_NAME = "code.js";
/** The lines before the body: two from V8's constructor, and the one that says whether it is strict. */
export const HEADER_LINES = 3;

const AsyncFunction = (async () => {}).constructor;
/** JavaScript reads `f<T>(x)` as two comparisons. */
const MAYBE_TYPE_ARGUMENTS = /[^=]>\s*([(`]|\/[*/])/;
/** This parses after a whole statement. It does not in a comment, in a string, or after `if (x)`. */
const ONLY_AT_TOP = 'const $top$ = "*/"; /*\n*/';
const LOOKS_LIKE_FUNCTION = /^\s*(async\b|function\b|(\([\w$,\s]*\)|[\w$]+)\s*=>)/;
/** A comment or a parenthesis hides whether the text is a function, or a call that returns one. */
const HIDES_ITS_FORM = /^\s*[/(]/;
const MAY_OPEN_WITH_STATEMENT = /^\s*(\{|(async\s+)?function\b|class\b)/;

export interface Compiled extends Body {
  run: () => Promise<unknown>;
}

/** V8's constructor checks that the text is a body by itself, so it cannot close the function. */
function compile(source: string, isStrict = true): () => Promise<unknown> {
  return AsyncFunction(
    `${isStrict ? '"use strict";' : ""}\n${source}\n//# sourceURL=${SCRIPT_NAME}`,
  );
}

function tryCompile(source: string, isStrict = true): (() => Promise<unknown>) | undefined {
  try {
    return compile(source, isStrict);
  } catch {
    return undefined;
  }
}

function hasFinalReturn(source: string, isStrict = true): boolean {
  const last = source.lastIndexOf("return");
  if (
    last < 0 ||
    !/^[\s;}]?return[\s;({["'`]/.test(source.slice(Math.max(last - 1, 0), last + 7))
  ) {
    return false;
  }
  return last === 0 || tryCompile(source.slice(0, last) + ONLY_AT_TOP, isStrict) !== undefined;
}

/** Whether an expression that opens with a function, a class or a brace is something else to Node. */
function isStatements(expression: string): boolean {
  return tryCompile(expression) !== undefined && !tryCompile(`if (0) ${expression}\nelse;`);
}

/** Most JavaScript ends in a `return` or is one expression. V8 can confirm both without our parser. */
function withoutParser(source: string, keepsMeaning: boolean): Compiled | undefined {
  if (source.includes("<") && MAYBE_TYPE_ARGUMENTS.test(source)) return undefined;
  if (hasFinalReturn(source)) {
    const run = tryCompile(source);
    return run && { source, run };
  }
  const expression = source.trimEnd().replace(/;$/, "");
  const callsValue = LOOKS_LIKE_FUNCTION.test(expression);
  if (!callsValue && HIDES_ITS_FORM.test(expression)) return undefined;
  if (MAY_OPEN_WITH_STATEMENT.test(expression)) {
    if (!expression.endsWith("}") || (keepsMeaning && isStatements(expression))) return undefined;
  }
  const head = "return (";
  // Text that closed the parenthesis itself could not close the bracket too.
  const at = expression.length - expression.trimStart().length;
  const returning = `${expression.slice(0, at)}${head}${expression.slice(at)}\n)`;
  const run = tryCompile(returning);
  if (!run || !tryCompile(`[${expression}\n]`)) return undefined;
  return {
    source: returning,
    run,
    inserted: { at, length: head.length },
    callsValue,
  };
}

/** Undefined if the text needs the parser. Both of these throw a `TextFault` or V8's `SyntaxError`. */
export function compileText(
  text: string,
  forms: Dialect["forms"],
  keepsMeaning = true,
): Compiled | undefined {
  if (forms === "body") return hasFinalReturn(text, false) ? asBody(text) : undefined;
  if (forms !== "any") return undefined;
  if (!keepsMeaning) return withoutParser(unfencedAsInVersion1(text), false);
  return MAYBE_FENCE.test(text) || LONE_SPAN.test(text) ? undefined : withoutParser(text, true);
}

const asBody = (text: string): Compiled => ({ source: text, run: compile(text, false) });

/** `forms` is a framework's, whose text may be empty. Of a plain body, only a doubt is the parser's to judge. */
export function compileParsed(parsed: Parsed, text: string, forms?: Dialect["forms"]): Compiled {
  if (forms === "body" && !("fault" in parsed && parsed.isDoubt)) return asBody(text);
  if ("fault" in parsed) throw new TextFault(parsed.fault, parsed.place);
  if (parsed.isEmpty && !forms) {
    throw new TextFault(
      "There is no code to run. Send JavaScript or TypeScript that returns a value.",
    );
  }
  return { ...parsed, run: compile(parsed.source) };
}

/** The text sees what the prelude declares. */
export function afterPrelude(prelude: string, compiled: Compiled): Compiled {
  return {
    ...compiled,
    run: compile(`${prelude} return (async () => {\n${compiled.source}\n})();`),
  };
}
