// What tools are called, and which of them a program gets.
import { hash } from "node:crypto";
import { SealrunError } from "../contract/errors.js";
import { nearestNames } from "../plumbing/nearest.js";
import { hasTellingKey, toolKey } from "../tools/key.js";

export interface NamedTool {
  name: string;
  /** Where it comes from, for messages. */
  origin: string;
}

type Listed = [server: string, tool: string];

const plain = (name: string) => name.replace(/\W/gu, "_") || "_";

/** Codex leaves out the second separator when an underscore is already there. */
const joined = (prefix: string, suffix: string) =>
  prefix + (prefix.endsWith("_") || suffix.startsWith("_") ? "" : "__") + suffix;

/** The same digits that Codex adds to tell two names apart. */
const tagOf = (...identity: string[]) => `_${hash("sha1", identity.join("\0")).slice(0, 12)}`;

const serverTag = (server: string) => tagOf(server, server, "");
const toolTag = ([server, tool]: Listed) => tagOf(server, server, "", tool, tool);

/** Says of a key whether several distinct values have it. */
function sharedKeys(pairs: [key: string, value: string][]): (key: string) => boolean {
  const last = new Map(pairs);
  const shared = new Map(pairs.filter(([key, value]) => last.get(key) !== value));
  return (key) => shared.has(key);
}

/**
 * Gives a function that names each of these tools. Unlike Codex, it also tags a name such as 查询SKU
 * while it has no rival, or a later list could give its key, and so its grants, to another tool.
 */
export function mcpNamer(all: Listed[]): (listed: Listed) => string {
  const isSharedServer = sharedKeys(all.map(([server]) => [plain(server), server]));
  function prefixOf(server: string): string {
    const needsTag = isSharedServer(plain(server)) || !hasTellingKey(server);
    return `mcp__${plain(server)}${needsTag ? serverTag(server) : ""}`;
  }
  const untagged = ([server, tool]: Listed) => joined(prefixOf(server), plain(tool));
  const isShared = sharedKeys(all.map((each) => [untagged(each), JSON.stringify(each)]));
  return ([server, tool]) => {
    const name = untagged([server, tool]);
    const needsTag = isShared(name) || !hasTellingKey(tool);
    return needsTag ? name + toolTag([server, tool]) : name;
  };
}

/** Each name with the prefix `mcp__` by which a file may mean this tool, whatever its rivals. */
export function prefixedNames([server, tool]: Listed): string[] {
  const keys = ["", serverTag(server)].map((tag) =>
    joined(`mcp__${plain(server)}${tag}`, plain(tool)),
  );
  return [`mcp__${server}__${tool}`, ...keys, ...keys.map((key) => key + toolTag([server, tool]))];
}

export const isNameOn = (server: string, name: string): boolean =>
  ["", serverTag(server)].some((tag) =>
    toolKey(name).startsWith(joined(`mcp__${plain(server)}${tag}`, "")),
  );

/** Without a list, every tool is allowed. Only allowed tools can clash. */
export function selectTools<Tool extends NamedTool>(
  tools: Tool[],
  allow: readonly string[] | undefined,
): Tool[] {
  const selected = new Map<string, Tool>();
  for (const tool of tools.filter(({ name }) => allow?.includes(name) ?? true)) {
    const key = toolKey(tool.name);
    const rival = selected.get(key);
    if (rival !== undefined) {
      const message = `${rival.origin} and ${tool.origin} would both be named ${key}`;
      throw new SealrunError("invalid_settings", message);
    }
    selected.set(key, tool);
  }
  const unmatched = allow?.find((name) => !tools.some((tool) => tool.name === name));
  if (unmatched === undefined) return [...selected.values()];
  const advice = nearestNames(
    unmatched,
    tools.map(({ name }) => name),
  );
  const message = `the allowed tool ${JSON.stringify(unmatched)} does not exist. ${advice}`;
  throw new SealrunError("invalid_settings", message);
}
