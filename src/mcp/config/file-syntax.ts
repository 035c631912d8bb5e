// What a file of MCP servers has beyond its shape: its syntax, and its variables.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { parse, TomlError } from "smol-toml";
import stripJsonComments from "strip-json-comments";
import { parseDocument, placeOf } from "../../plumbing/json.js";
import type { StdioServer } from "./server-entry.js";

export const readText = (path: string): string =>
  new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));

export function readTomlFile(path: string): Record<string, unknown> {
  try {
    return parse(readText(path), { integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold secrets.
    const [fault] = error.message.split("\n");
    throw new Error(`${fault} (${error.line}:${error.column})`, { cause: error });
  }
}

/** Editors let people leave comments and trailing commas. Those become spaces, so places stay true. */
export function readJsonFile(path: string): unknown {
  const text = stripJsonComments(readText(path), { trailingCommas: true });
  return parseDocument(text, {
    onRepeat(keys, offset) {
      const { line } = placeOf(text, offset);
      throw new Error(`the key ${JSON.stringify(keys.at(-1))} is repeated on line ${line}`);
    },
  });
}

export const variable = (name: string): string | undefined =>
  Object.hasOwn(process.env, name) ? process.env[name] : undefined;

/** A file elsewhere, as in a user's profile, does not say which workspace is meant. */
export function workspaceOf(file: string): string | undefined {
  const folder = dirname(resolve(file));
  const isInWorkspace = [".vscode", ".cursor"].includes(basename(folder));
  return variable("workspaceFolder") || (isInWorkspace ? dirname(folder) : undefined);
}

type Lookup = (name: string) => string | undefined;

function valueOf(inside: string, file: string, lookUp: Lookup): string {
  const whole = `\${${inside.replace(/:-.*/s, ":-…")}}`;
  if (inside === "userHome") return homedir();
  if (inside === "/" || inside === "pathSeparator") return sep;
  if (inside === "workspaceFolder" || inside === "workspaceFolderBasename") {
    const workspace = workspaceOf(file);
    if (workspace) return inside === "workspaceFolder" ? workspace : basename(workspace);
    throw new Error(
      `${whole} needs a file in .vscode or .cursor, or the environment variable workspaceFolder`,
    );
  }
  if (inside.startsWith("input:")) {
    throw new Error(`the variable ${whole} is not supported: sealrun cannot ask. Use \${env:NAME}`);
  }
  const [, isShells, name, fallback] = /^(env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inside) ?? [];
  if (name === undefined) throw new Error(`the variable ${whole} is not supported`);
  const value = isShells ? variable(name) : lookUp(name);
  if (fallback !== undefined) return value || expandVariables(fallback, file, lookUp);
  if (value === undefined) throw new Error(`the environment variable ${name} is not set`);
  return value;
}

/** The index of the brace that closes the one at `start`, or else the end of the text. */
function closingBrace(text: string, start: number): number {
  for (let index = start, depth = 0; index < text.length; index++) {
    if (text[index] === "{") depth++;
    if (text[index] === "}" && --depth === 0) return index;
  }
  if (/^\{[\w:]+:-/.test(text.slice(start))) throw new Error('a default has no "}" to close it');
  return text.length;
}

/** Claude Code's `${NAME}` and `${NAME:-default}`, and the variables of VS Code and Cursor. */
export function expandVariables(text: string, file: string, lookUp: Lookup = variable): string {
  let [expanded, done] = ["", 0];
  for (let start; (start = text.indexOf("${", done)) >= 0;) {
    const end = closingBrace(text, start + 1);
    if (end === text.length) break;
    expanded += text.slice(done, start) + valueOf(text.slice(start + 2, end), file, lookUp);
    done = end + 1;
  }
  return expanded + text.slice(done);
}

/**
 * A variable in an argument is first one that the server's own `env` sets. After `--header` it is left
 * for mcp-remote to fill in, as its instructions have it, so that no list of processes shows a secret.
 */
export function expandArguments({ command, args, env }: StdioServer, file: string): string[] {
  const isRemote = [command, ...args].some((word) => /(^|\/)mcp-remote(@|\/|$)/.test(word));
  return args.map((arg, index) => {
    const isFilledIn = isRemote && args[index - 1] === "--header";
    return expandVariables(arg, file, (name) => {
      if (!Object.hasOwn(env, name)) return variable(name);
      return isFilledIn && arg.includes(`\${${name}}`) ? `\${${name}}` : env[name];
    });
  });
}
