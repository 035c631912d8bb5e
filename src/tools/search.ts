// Finds the tools that a model asks for, when there are too many to declare them all.
import MiniSearch from "minisearch";
import { toolKey } from "./key.js";
import { termsOf, wordsOf } from "./search-terms.js";
import { describeTools, listTools, type Tools } from "./tools.js";

export interface SearchResult {
  /** As the code calls them, best first. */
  names: string[];
  declarations: string;
}

/** The most characters of declarations that a description or a search holds: about 4,000 tokens. */
export const DECLARATIONS_BUDGET = 16_000;
export const MOST_MATCHES = 50;
const MOST_QUERY_LENGTH = 1000;
const NAME_WEIGHT = 3;
/** A backend may build the same set of tools anew for each request. */
const KEPT_INDEXES = 8;

/** For a query that finds nothing as it stands. */
const LOOSELY = { tokenize: (text: string) => wordsOf(text, true), prefix: true, fuzzy: 0.25 };

interface Entry {
  name: string;
  description: string;
}

class ToolIndex {
  readonly #entries: Entry[];
  readonly #byKey: Map<string, Entry>;
  readonly #search = new MiniSearch<Entry & { id: number }>({
    fields: ["name", "description"],
    tokenize: (text, field) => wordsOf(text, field === "name"),
    processTerm: termsOf,
    searchOptions: { boost: { name: NAME_WEIGHT } },
  });

  constructor(entries: Entry[]) {
    this.#entries = entries;
    this.#byKey = new Map(entries.map((entry) => [toolKey(entry.name), entry]));
    this.#search.addAll(entries.map(({ name, description }, id) => ({ id, name, description })));
  }

  isOf(entries: Entry[]): boolean {
    const isSame = ({ name, description }: Entry, index: number) =>
      entries[index]?.name === name && entries[index].description === description;
    return entries.length === this.#entries.length && this.#entries.every(isSame);
  }

  /** Tools that the query names come first. A query of nothing but names finds nothing else. */
  find(query: string, limit: number): Entry[] {
    const given = query.replaceAll("tools.", "").match(/[\w$]+/g) ?? [];
    const named = given.flatMap((word) => this.#byKey.get(word) ?? []);
    if (named.length > 0 && named.length === given.length) {
      return [...new Set(named)].slice(0, limit);
    }
    // A plain word that is also a name, such as "search", is only a word.
    const meant = named.filter(({ name }) => wordsOf(name, true).length > 1);
    let matches = this.#search.search(query);
    if (matches.length === 0) matches = this.#search.search(query, LOOSELY);
    const ranked = matches.slice(0, limit).flatMap(({ id }) => this.#entries[id] ?? []);
    return [...new Set([...meant, ...ranked])].slice(0, limit);
  }
}

/** The latest first. */
let indexes: ToolIndex[] = [];

function indexOf(entries: Entry[]): ToolIndex {
  const index = indexes.find((each) => each.isOf(entries)) ?? new ToolIndex(entries);
  indexes = [...new Set([index, ...indexes])].slice(0, KEPT_INDEXES);
  return index;
}

function declare(found: Entry[], tools: Tools): string {
  if (found.length === 0) return "// No tool matches. Try other words, or a tool's exact name.\n";
  const some = (entries: Entry[]) =>
    describeTools(
      Object.fromEntries(entries.flatMap(({ name }) => (tools[name] ? [[name, tools[name]]] : []))),
    );
  const all = some(found);
  if (all.length <= DECLARATIONS_BUDGET || found.length === 1) return all;
  let room = DECLARATIONS_BUDGET;
  const count = Math.max(
    1,
    found.findIndex((entry) => (room -= some([entry]).length) < 0),
  );
  const others = found.slice(count).map(({ name }) => toolKey(name));
  return `${some(found.slice(0, count))}\n// These match too. Search by name for their declarations: ${others.join(", ")}\n`;
}

export function searchTools(tools: Tools, query: string, limit = 5): SearchResult {
  if (typeof query !== "string") throw new TypeError("the query must be a string");
  if (query.length > MOST_QUERY_LENGTH) {
    throw new RangeError(`the query must have at most ${MOST_QUERY_LENGTH} characters`);
  }
  if (!Number.isInteger(limit) || limit < 1 || limit > MOST_MATCHES) {
    throw new RangeError(`"limit" must be a whole number from 1 to ${MOST_MATCHES}`);
  }
  const found = indexOf([...listTools(tools).keys()]).find(query, limit);
  return { names: found.map(({ name }) => toolKey(name)), declarations: declare(found, tools) };
}
