// How strings, keys and stacks look in a console line.
import { HEADER_LINES, SCRIPT_NAME } from "../code/forms.js";

export const LINE_WIDTH = 80;
const MOST_CHARACTERS = 10_000;

const ESCAPED = /[\p{Cc}\p{Cs}\\']/gu;
const ESCAPES: Record<string, string> = {
  "\b": "\\b",
  "\t": "\\t",
  "\n": "\\n",
  "\f": "\\f",
  "\r": "\\r",
  "\\": "\\\\",
};
const ZERO_WIDTH = /[\p{Cc}\p{Cf}\p{Me}\p{Mn}]/u;
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

const OWN_FRAME = /\n {4}at (?:[^\n(]*\()?(?:async )?sealrun:\w+:\d+:\d+\)?/g;
const CODE_FRAME = new RegExp(
  `(\\n {4}at (?:[^\\n(]*\\()?(?:async )?${SCRIPT_NAME}:)(\\d+):\\d+`,
  "g",
);

/** The lines of a model's text get their own numbers. Only the run knows their columns. */
export function withoutOwnFrames(text: string): string {
  return text
    .replace(OWN_FRAME, "")
    .replace(CODE_FRAME, (_, head: string, line: string) => head + (Number(line) - HEADER_LINES));
}

export const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? "" : "s"}`;

/** How many columns of a terminal the text takes. */
export function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  let width = 0;
  for (const character of text.normalize()) {
    if (!ZERO_WIDTH.test(character)) width += DOUBLE_WIDTH.test(character) ? 2 : 1;
  }
  return width;
}

function quoted(text: string): string {
  const marks = text.includes("${") ? ["'", '"'] : ["'", '"', "`"];
  const mark = marks.find((candidate) => !text.includes(candidate)) ?? "'";
  const escape = (character: string): string => {
    if (character === "'") return mark === "'" ? "\\'" : "'";
    const hex = character.charCodeAt(0).toString(16).padStart(2, "0");
    return ESCAPES[character] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${hex.toUpperCase()}`);
  };
  return mark + text.replace(ESCAPED, escape) + mark;
}

export function showString(whole: string, indent: number, width: number): string {
  const left = whole.length - MOST_CHARACTERS;
  const text = withoutOwnFrames(whole.slice(0, MOST_CHARACTERS));
  const lines = text.length > Math.max(16, width - indent - 4) ? text.split(/(?<=\n)/) : [text];
  const shown = lines.map(quoted).join(` +\n${" ".repeat(indent + 2)}`);
  return left > 0 ? `${shown}... ${counted(left, "more character")}` : shown;
}

export function showKey(key: string | symbol, isEnumerable: boolean | undefined): string {
  if (typeof key === "symbol") return key.toString();
  if (key === "__proto__") return "['__proto__']";
  if (!isEnumerable) return `[${key}]`;
  return /^[a-zA-Z_]\w*$/.test(key) ? key : quoted(key);
}
