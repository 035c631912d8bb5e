// What tools are called, and which of them a program gets.
import { hash } from "node:crypto";
import { SealrunError } from "../contract/errors.js";
import { hasTellingKey, toolKey } from "../session/tool-key.js";

export interface NamedTool {
  name: string;
  /** Where it comes from, for messages. */
  origin: string;
}

interface Listed {
  server: string;
  tool: string;
}

const plain = (name: string) => name.replace(/\W/gu, "_") || "_";

/** Codex leaves out the second separator when an underscore is already there. */
const joined = (prefix: string, suffix: string) =>
  prefix + (prefix.endsWith("_") || suffix.startsWith("_") ? "" : "__") + suffix;

/** The same digits that Codex adds to tell two names apart. */
const tagOf = (...identity: string[]) => `_${hash("sha1", identity.join("\0")).slice(0, 12)}`;

/** Such a name's key shows only its length. */
const isBlankKey = (name: string) => !hasTellingKey(name) && !/[\dA-Za-z]/.test(name);

/** Says of a key whether several distinct values have it. */
function sharedKeys(pairs: [key: string, value: string][]): (key: string) => boolean {
  const groups = Map.groupBy(pairs, ([key]) => key);
  const shared = groups
    .values()
    .filter((group) => new Set(group.map(([, value]) => value)).size > 1);
  const keys = new Set(shared.map((group) => group[0]?.[0]));
  return (key) => keys.has(key);
}

/**
 * Gives a function that names each of these tools. Unlike Codex, it also tags a name such as 查询
 * while it has no rival, or a later list could give its key, and so its grants, to another tool.
 */
export function mcpNamer(all: Listed[]): (listed: Listed) => string {
  const isSharedServer = sharedKeys(all.map(({ server }) => [plain(server), server]));
  function prefixOf(server: string): string {
    const needsTag = isSharedServer(plain(server)) || isBlankKey(server);
    return `mcp__${plain(server)}${needsTag ? tagOf(server, server, "") : ""}`;
  }
  const untagged = ({ server, tool }: Listed) => joined(prefixOf(server), plain(tool));
  const isShared = sharedKeys(all.map((each) => [untagged(each), JSON.stringify(each)]));
  return ({ server, tool }) => {
    const name = untagged({ server, tool });
    const needsTag = isShared(name) || isBlankKey(tool);
    return needsTag ? name + tagOf(server, server, "", tool, tool) : name;
  };
}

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
  const known = tools.map(({ name }) => name).join(", ") || "none";
  const message = `the allowed tool ${JSON.stringify(unmatched)} does not exist; the tools are: ${known}`;
  throw new SealrunError("invalid_settings", message);
}
