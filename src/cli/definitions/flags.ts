// The flags that commands share. Those of settings come from src/config/table.ts.
import { type Command, InvalidArgumentError, Option } from "commander";
import { type Scope, SETTINGS } from "../../config/table.js";
import { adviceToQuote, inexactNumbers } from "../../plumbing/exact-numbers.js";

export const REFERENCE = ["<ref>", "a file that holds a reference, or - for stdin"] as const;
export const SOURCE_FILE = ["<file>", "a JavaScript module, or - for stdin"] as const;
export const INPUT = [
  "--input <file>",
  'a file of JSON for load("input"), or - for stdin',
] as const;
export const JOURNAL_FILE = [
  "<journal>",
  "the journal of a run: its file, or its name under --journals",
] as const;
export const CONFIG = ["--config <file>", "a TOML file of settings; flags win over it"] as const;
export const JSON_OUTPUT = ["--json", "print one JSON object at the end"] as const;
export const MCP = [
  "--mcp <file>",
  "a file of MCP servers (JSON, or Codex's TOML), whose tools are used",
] as const;

/** `settingsFrom` reads them all. A command looks only at these. */
export interface SettingsFlags {
  config?: string | undefined;
  signingKey?: string;
  evidence?: string;
  journal?: string;
}

export interface ToolFlags {
  tools?: string;
  mcp?: string;
  allowTool?: string[];
}

/** What `run` shows a host, and checks it by. */
export interface CredentialFlags {
  tokenFile?: string;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
}

export interface RunFlags extends SettingsFlags, ToolFlags, CredentialFlags {
  json?: boolean;
  attestation?: string;
  receipt?: string;
  input?: string;
  store?: [key: string, value: unknown][];
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const LIST_PARSERS = new WeakSet<object>();

export function repeatable<Value>(parse: (text: string) => Value) {
  const add = (text: string, earlier: Value[] = []): Value[] => [...earlier, parse(text)];
  LIST_PARSERS.add(add);
  return add;
}

/** Commander would keep the last of two values, or take a flag for a value, and so drop a policy. */
export function refuseSlips(command: Command): void {
  command.commands.forEach(refuseSlips);
  const given = new Set<string>();
  for (const option of command.options) {
    const name = option.attributeName();
    const isList = option.parseArg && LIST_PARSERS.has(option.parseArg);
    command.on(`option:${option.name()}`, (value?: string) => {
      // Only a flag's name is quoted, since a value may be a secret, such as the text of a key.
      const [flag] = /^--[a-z][a-z-]*(?==|$)/.exec(value ?? "") ?? [];
      if (flag) command.error(`error: ${option.long} has no value before ${flag}`);
      if (given.has(name) && !isList) command.error(`error: ${option.long} is given twice`);
      given.add(name);
    });
  }
}

export function keyAndJson(text: string): [string, unknown] {
  const equals = text.indexOf("=");
  if (equals < 0) throw new InvalidArgumentError("It must have the form KEY=JSON.");
  const json = text.slice(equals + 1);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new InvalidArgumentError(`Its value is not JSON. A string needs quotes: name='"Ada"'.`);
  }
  const [inexact] = inexactNumbers(json);
  if (inexact) throw new InvalidArgumentError(adviceToQuote(inexact.literal));
  return [text.slice(0, equals), value];
}

export function addSettings(command: Command, ...scopes: Scope[]): Command {
  if (scopes.includes("files")) command.option(...CONFIG);
  for (const { scope, flag, help, table, isList, sets, negation } of SETTINGS) {
    if (!scopes.includes(scope)) continue;
    const option = new Option(flag, help).preset(sets);
    const parse = /<(n|uid)>$/.test(flag) ? wholeNumber : undefined;
    if (parse) option.argParser<unknown>(isList ? Object(repeatable(parse)) : parse);
    command.addOption(table === "limits" ? option.helpGroup("Limits:") : option);
    if (negation) command.option(flag.replace("--", "--no-"), negation);
  }
  return command;
}

export const addCellFlags = (command: Command): Command =>
  addSettings(command, "files", "size", "confinement", "keys", "cells");

/** For a command that runs one reference. */
export function addRecordFlags(command: Command): Command {
  return addSettings(command, "signing", "evidence")
    .option("--attestation <file>", "write the run's evidence line here")
    .option("--receipt <file>", "write the run's signed receipt here");
}

export function addSignerFlags(command: Command): Command {
  return command
    .requiredOption(
      "--key <file>",
      "an OpenSSH private key, or the public key of one in your agent",
    )
    .requiredOption("--by <name>", "the name under which hosts list that key");
}

export function addJournalFlag(command: Command): Command {
  return command.option(
    "--journal <name>",
    "record the run in this new file, to show, replay or resume it",
  );
}

export function addAllowToolFlag(command: Command): Command {
  const meaning = "a tool to keep, leaving out those not named; repeatable";
  return command.option("--allow-tool <name>", meaning, repeatable(String));
}

export function addToolFlags(command: Command): Command {
  command.option("--tools <module>", "a JavaScript module whose exports are the tools");
  return addAllowToolFlag(command.option(...MCP));
}

export function addRunFlags(command: Command): Command {
  command
    .option(...JSON_OUTPUT)
    .option("--store <key=json>", "a value for load(key); repeatable", repeatable(keyAndJson))
    .option(...INPUT);
  return addCellFlags(command);
}

export const TARGET = [
  "--target <url>",
  "ssh://[user@]host[:port]/dir, where commands and file operations happen",
] as const;
