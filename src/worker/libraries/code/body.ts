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
  /** How many columns were taken from the start of each line, because its fence was indented. */
  indent?: number;
}

/** Both count from 1. */
export interface Place {
  line: number;
  column: number;
}

export function placeOf(text: string, index: number, indent = 0): Place {
  const lines = text.slice(0, index).split(/\r\n|[\n\r\u2028\u2029]/);
  return { line: lines.length, column: indent + (lines.at(-1)?.length ?? 0) + 1 };
}

/** The text cannot be run. In the parser `at` is an index, and the cell is told the place. */
export class TextFault extends Error {
  override readonly name = "SyntaxError";
  readonly at: number | Place | undefined;

  constructor(message: string, at?: number | Place) {
    super(message);
    this.at = at;
  }
}

/** The text would run, yet lose work or a value. */
export class Doubt extends TextFault {}

export const blanked = (text: string): string => text.replace(/[^\n\r\u2028\u2029]/g, " ");

export const LONE_SPAN = /^\s*`[^`]*`\s*$/;
export const MAYBE_FENCE = /^[ \t]*(```|~~~)/m;

export interface Reading {
  /** Take any form: unwrap Markdown, and return a last expression or call a lone function. */
  returnsLast: boolean;
  keepsMeaning: boolean;
}

/** What the parser's isolate makes of a text. It crosses to the cell as JSON. */
export type Parsed = Body | { fault: string; place?: Place | undefined; isDoubt: boolean };
