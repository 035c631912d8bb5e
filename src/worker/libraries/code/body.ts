export const USE_THE_TOOLS =
  "This sandbox has no modules, files or network. Use the functions of `tools` in their place.";

/** The model's text as the body of an async function. */
export interface Body {
  source: string;
  /** What was put into the text to return its last expression. It holds no line break. */
  inserted?: { at: number; length: number };
  /** Whether the value is a function that the text only defined, and that should be called. */
  callsValue?: boolean;
  isEmpty?: boolean;
  /** Why the text would run, yet lose work or a value. */
  doubt?: { message: string; at: number | undefined } | undefined;
}

/** The text cannot be run. `at` is an index into it. */
export class TextFault extends Error {
  override readonly name = "SyntaxError";
  readonly at: number | undefined;

  constructor(message: string, at?: number) {
    super(message);
    this.at = at;
  }
}

export const blanked = (text: string): string => text.replace(/[^\n\r\u2028\u2029]/g, " ");

/** With its language, if it has one. Anything else on its line is code. */
const FENCE = /^[ \t]*```(?:[\w-]+(?=[ \t]*$)|(?:[jt]sx?|javascript|typescript)(?= ))?/gm;
/** A path such as `src/*.js` in prose opens no comment. */
const COMMENT_OPENING = /(?<![\w*.`'"])\/\*/;

/** Blanks a Markdown fence and any prose around it. In code, a backtick in a template is escaped. */
export function unfenced(text: string): string {
  if (!text.includes("```")) return text;
  const [opening, closing, another] = text.matchAll(FENCE);
  if (!opening) return text;
  const before = text.slice(0, opening.index);
  if (COMMENT_OPENING.test(before.slice(before.lastIndexOf("*/") + 1))) return text;
  if (another) throw new TextFault("Send one block of code, and not several.", another.index);
  const start = opening.index + opening[0].length;
  if (text.slice(start).trim() === "") return before; // Only the closing fence was sent.
  const end =
    closing?.index ?? (text.trimEnd().endsWith("```") ? text.lastIndexOf("```") : text.length);
  return blanked(text.slice(0, start)) + text.slice(start, end);
}

/** What the parser's isolate makes of a text. It crosses to the cell as JSON. */
export type Parsed = Body | { fault: string; at?: number | undefined };
