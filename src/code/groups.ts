// A summary of any number of tools, from which a model can tell what to search for.
import { toolKey } from "../tools/key.js";
import { isTopic, wordsOf } from "../tools/search-terms.js";

const MOST_LENGTH = 4000;
const MOST_GROUPS = 40;
const MOST_WORDS = 60;
/** Such as `mcp__github__` or `github__`. */
const PREFIX = /^(?:mcp__)?.+?__/;

/** The commonest first. */
function topicsOf(names: string[]): string[] {
  const words = names.flatMap((name) => wordsOf(name.replace(/(?<=[a-z])(?=[A-Z])/g, " "), false));
  const uses = Map.groupBy(words.filter(isTopic), (word) => word.toLowerCase());
  return [...uses].toSorted(([, a], [, b]) => b.length - a.length).map(([word]) => word);
}

function lineOf(prefix: string, names: string[], room: number): string {
  const count = `${names.length} tool${names.length > 1 ? "s" : ""}`;
  let line = `- ${prefix ? `${prefix}*` : "With no prefix"}, ${count}:`.slice(0, room);
  const topics = topicsOf(names.map((name) => name.slice(prefix.length))).slice(0, MOST_WORDS);
  for (const word of topics) if (line.length + word.length < room) line += ` ${word}`;
  return line;
}

export function describeGroups(names: string[]): string {
  const groups = [...Map.groupBy(names.map(toolKey), (key) => PREFIX.exec(key)?.[0] ?? "")];
  const largest = groups.toSorted(([, a], [, b]) => b.length - a.length).slice(0, MOST_GROUPS);
  const room = Math.floor(MOST_LENGTH / largest.length);
  const lines = largest.map(([prefix, members]) => lineOf(prefix, members, room));
  if (groups.length > MOST_GROUPS) lines.push(`- And ${groups.length - MOST_GROUPS} more groups`);
  return lines.join("\n");
}
