// What tools are called, and which of them a program gets.
import { SealrunError } from "../contract/errors.js";

export interface NamedTool {
  /** Its property in a program's `tools`. */
  name: string;
  /** Where it comes from, for messages. */
  origin: string;
}

/** Codex leaves out the second separator when an underscore is already there. */
export function mcpToolName(server: string, tool: string): string {
  const plain = (name: string) => name.replace(/\W/gu, "_") || "_";
  const [prefix, suffix] = [`mcp__${plain(server)}`, plain(tool)];
  return prefix + (prefix.endsWith("_") || suffix.startsWith("_") ? "" : "__") + suffix;
}

/** Without a list, every tool is allowed. Only allowed tools can clash. */
export function selectTools<Tool extends NamedTool>(
  tools: Tool[],
  allow: readonly string[] | undefined,
): Tool[] {
  const selected = new Map<string, Tool>();
  for (const tool of tools.filter(({ name }) => allow?.includes(name) ?? true)) {
    const rival = selected.get(tool.name);
    if (rival !== undefined) {
      const message = `${rival.origin} and ${tool.origin} would both be named ${tool.name}`;
      throw new SealrunError("invalid_settings", message);
    }
    selected.set(tool.name, tool);
  }
  const unmatched = allow?.find((name) => !selected.has(name));
  if (unmatched === undefined) return [...selected.values()];
  const known = tools.map(({ name }) => name).join(", ") || "none";
  const message = `the allowed tool ${JSON.stringify(unmatched)} does not exist; the tools are: ${known}`;
  throw new SealrunError("invalid_settings", message);
}
