// Numbers that JSON text and JavaScript cannot pass to each other unchanged. `JSON.parse` rounds
// them and `JSON.stringify` writes null for them, both in silence.
import { parseDocument } from "./json.js";

/** The start of a string, or a number. */
const TOKEN = /"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
/** The most that `toExponential` writes after the point. */
const MAX_DIGITS = 100;
const MAX_SHOWN_LENGTH = 40;

function significantDigits(literal: string): string {
  const mantissa = literal.replace(/e.*/i, "").replace(".", "");
  return /[1-9](?:\d*[1-9])?/.exec(mantissa)?.[0] ?? "";
}

/**
 * A number is exact if the nearest double gives back every digit that was written, as it does for
 * 0.1, 0.10000000000000001 and 1e21. An integer may be an id, so it must both be that double and
 * print as it was written.
 */
function isExact(literal: string): boolean {
  // A double holds any 15 digits.
  if (literal.length <= 15 && !/e/i.test(literal)) return true;
  const value = Number(literal);
  if (!Number.isFinite(value)) return false;
  const digits = significantDigits(literal);
  const printsAlike = digits === significantDigits(String(value));
  if (!/[.e]/i.test(literal)) return printsAlike && BigInt(literal) === BigInt(value);
  if (printsAlike) return true;
  if (digits.length > MAX_DIGITS) return false;
  if (digits === significantDigits(value.toExponential(digits.length - 1))) return true;
  // C rounds a tie to the even digit, where JavaScript rounds it up.
  const isTie = `${digits}5` === significantDigits(value.toExponential(MAX_DIGITS));
  return isTie && Number(digits.at(-1)) % 2 === 0;
}

/** Whether this text is a number that `quoteInexactNumbers` would have quoted. */
export const isInexactNumber = (text: string): boolean =>
  /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text) && !isExact(text);

/** A pattern for a whole string would overflow the stack on a long one. */
export function endOfString(json: string, start: number): number {
  for (let quote = start; (quote = json.indexOf('"', quote + 1)) >= 0;) {
    let backslashes = 0;
    while (json[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return json.length;
}

export function* inexactNumbers(json: string): Generator<{ literal: string; index: number }> {
  const token = new RegExp(TOKEN);
  for (let match; (match = token.exec(json));) {
    const { 0: literal, index } = match;
    if (literal === '"') token.lastIndex = endOfString(json, index);
    else if (!isExact(literal)) yield { literal, index };
  }
}

/** An integer may be an id, and a number that is too large would become an infinity. */
export const mustNotRound = (literal: string): boolean =>
  /^-?\d+(\.0+)?$/.test(literal) || !Number.isFinite(Number(literal));

/** The same JSON, with each inexact number as a string of the characters that were written. */
export function quoteInexactNumbers(json: string, picks = (_literal: string) => true): string {
  let quoted = "";
  let end = 0;
  for (const { literal, index } of inexactNumbers(json)) {
    if (!picks(literal)) continue;
    quoted += `${json.slice(end, index)}"${literal}"`;
    end = index + literal.length;
  }
  return quoted + json.slice(end);
}

export function adviceToQuote(literal: string): string {
  const isLong = literal.length > MAX_SHOWN_LENGTH;
  const shown = isLong ? `${literal.slice(0, MAX_SHOWN_LENGTH)}…` : literal;
  return `JavaScript cannot hold the number ${shown} exactly. Put it in quotes, as a string.`;
}

/** Throws for JSON that has more than one meaning: a repeated key, or a number that would be rounded. */
export function parseExactJson(json: string): unknown {
  const value = parseDocument(json, {
    onRepeat(path) {
      throw new Error(`"${path.join(".")}" is given twice`);
    },
  });
  const [inexact] = inexactNumbers(json);
  if (inexact) throw new Error(adviceToQuote(inexact.literal));
  return value;
}
