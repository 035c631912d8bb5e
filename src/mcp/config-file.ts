// What an `mcpServers` file has beyond its shape: its syntax, and its variables.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { parse, type ValueNode } from "@humanwhocodes/momoa";

/** `JSON.parse` would let a repeated key replace the first, and quotes the text in its errors. */
function valueOf(node: ValueNode): unknown {
  if (node.type === "Array") return node.elements.map((element) => valueOf(element.value));
  if (node.type !== "Object") return "value" in node ? node.value : null;
  const members = new Map<string, unknown>();
  for (const { name, value } of node.members) {
    const key = name.type === "String" ? name.value : name.name;
    if (members.has(key)) {
      throw new Error(`the key ${JSON.stringify(key)} is repeated on line ${name.loc.start.line}`);
    }
    members.set(key, valueOf(value));
  }
  return Object.fromEntries(members);
}

/** Editors let people leave comments and trailing commas in these files. */
export function readJsonFile(path: string): unknown {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  return valueOf(parse(text, { mode: "jsonc", allowTrailingCommas: true }).body);
}

/** Claude Code's `${NAME}` and `${NAME:-default}`, and Cursor's `${env:NAME}` and `${userHome}`. */
export function expandVariables(text: string): string {
  return text.replace(/\$\{([^{}]*)\}/g, (whole, inside: string) => {
    if (inside === "userHome") return homedir();
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inside) ?? [];
    if (name === undefined) throw new Error(`the variable ${whole} is not supported`);
    const value = Object.hasOwn(process.env, name) ? process.env[name] : undefined;
    if (fallback !== undefined) return value || fallback;
    if (value === undefined) throw new Error(`the environment variable ${name} is not set`);
    return value;
  });
}
