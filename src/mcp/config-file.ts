// What an `mcpServers` file has beyond its shape: its syntax, and its variables.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { parseDocument, placeOf } from "../plumbing/json.js";

/** Editors let people leave comments and trailing commas in these files. */
export function readJsonFile(path: string): unknown {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  return parseDocument(text, {
    isRelaxed: true,
    onRepeat(keys, offset) {
      const { line } = placeOf(text, offset);
      throw new Error(`the key ${JSON.stringify(keys.at(-1))} is repeated on line ${line}`);
    },
  });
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
