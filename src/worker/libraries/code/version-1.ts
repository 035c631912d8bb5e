// How the text of a journal of version 1 was unwrapped. Its record can be followed only by the same
// code, so this must never change.
import { blanked, placeOf, TextFault } from "./body.js";

const FENCE = /^[ \t]*```(?:[\w-]+(?=[ \t]*$)|(?:[jt]sx?|javascript|typescript)(?= ))?/gm;
const COMMENT_OPENING = /(?<![\w*.`'"])\/\*/;

export function unfencedAsInVersion1(text: string): string {
  const [opening, closing, another] = text.matchAll(FENCE);
  if (!opening) return text;
  const before = text.slice(0, opening.index);
  if (COMMENT_OPENING.test(before.slice(before.lastIndexOf("*/") + 1))) return text;
  if (another) {
    throw new TextFault("Send one block of code, and not several.", placeOf(text, another.index));
  }
  const start = opening.index + opening[0].length;
  if (text.slice(start).trim() === "") return before;
  const end =
    closing?.index ?? (text.trimEnd().endsWith("```") ? text.lastIndexOf("```") : text.length);
  return blanked(text.slice(0, start)) + text.slice(start, end);
}
