// Finds the tools that a model asks for, when there are too many to declare them all.
import { toolKey } from "../../tools/key.js";
import { describeTools, listTools, type Tools } from "../../tools/tools.js";

/** The most characters of declarations that a description or a search holds: about 4,000 tokens. */
export const DECLARATIONS_BUDGET = 16_000;
const MOST_MATCHES = 10;
const MOST_TERMS = 100;

/** Gives a function from a query to the text that answers it. */
export function indexTools(tools: Tools): (query: string) => string {
  const entries = [...listTools(tools)].map(([{ name, description }, tool]) => ({
    name: toolKey(name),
    tool,
    lowerName: toolKey(name).toLowerCase(),
    lowerDescription: description.toLowerCase(),
  }));
  type Entry = (typeof entries)[number];
  const declare = (found: Entry[]) =>
    describeTools(Object.fromEntries(found.map(({ name, tool }) => [name, tool])));

  function match(terms: string[]): Entry[] {
    const named = entries.filter(({ name }) => terms.includes(name));
    if (named.length === terms.length) return named;
    const words = terms.map((term) => term.toLowerCase());
    const count = (text: string) => words.filter((word) => text.includes(word)).length;
    const scoreOf = (entry: Entry) =>
      named.includes(entry) ? Infinity : 2 * count(entry.lowerName) + count(entry.lowerDescription);
    return entries
      .map((entry) => ({ entry, score: scoreOf(entry) }))
      .filter(({ score }) => score > 0)
      .toSorted((a, b) => b.score - a.score)
      .map(({ entry }) => entry);
  }

  return (query) => {
    const terms = [...new Set(query.match(/[\p{L}\p{N}_$]+/gu))];
    if (terms.length > MOST_TERMS) throw new RangeError(`use at most ${MOST_TERMS} words`);
    const found = match(terms);
    if (found.length === 0) return "No tool matches. Try other words, or a tool's exact name.";
    const shown = found.slice(0, MOST_MATCHES);
    while (shown.length > 1 && declare(shown).length > DECLARATIONS_BUDGET) shown.pop();
    const others = found.slice(shown.length).map(({ name }) => name);
    const note = `\n// These match too. Search by name for their declarations: ${others.join(", ")}\n`;
    return declare(shown) + (others.length > 0 ? note : "");
  };
}
