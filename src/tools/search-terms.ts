// The terms by which a query meets a tool's name and description.
import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a all am an and any api are as at be by can do for from how i in into is it its mcp me of on or
  that the their these this to tool use what when where which who will with you your`.split(/\s+/),
);

/** Words that people and tools use for one thing. A word may be in several lines. */
const SYNONYMS = [
  "create add make new open post",
  "delete remove",
  "update edit change modify patch close set",
  "get fetch retrieve read show view see",
  "list show",
  "search find",
  "directory folder",
  "repository repo",
];

const MEANINGS = Map.groupBy(
  SYNONYMS.flatMap((line, index) => line.split(" ").map((word) => [stemmer(word), `~${index}`])),
  ([stem]) => stem,
);

/** A character of a script that has no spaces, or else a run of letters and digits. */
const WORD =
  /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]|(?:(?![\p{sc=Han}\p{sc=Hira}\p{sc=Kana}])[\p{L}\p{M}\p{N}])+/gu;
const CASE_CHANGE = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;

/** In prose, "listIssues" is two words and "GitHub" is one. In a name, each counts whole and in parts. */
export function wordsOf(text: string, isName: boolean): string[] {
  return (text.match(WORD) ?? []).flatMap((word) => {
    const parts = isName || /^\p{Ll}/u.test(word) ? word.split(CASE_CHANGE) : [word];
    return isName && parts.length > 1 ? [word, ...parts] : parts;
  });
}

export function termsOf(word: string): string[] {
  const lower = word.toLowerCase();
  if (STOP_WORDS.has(lower)) return [];
  const stem = stemmer(lower);
  return MEANINGS.get(stem)?.map(([, meaning = ""]) => meaning) ?? [stem];
}

export const isTopic = (word: string): boolean => !STOP_WORDS.has(word.toLowerCase());
