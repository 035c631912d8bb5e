// The flags that commands share. Each is a setting of src/config/, which checks its value.
import { type Command, InvalidArgumentError, Option } from "commander";
import { type CellLimits, DEFAULT_LIMITS, type Limits } from "../contract/limits.js";
import { adviceToQuote, inexactNumbers } from "../plumbing/exact-numbers.js";

export const REFERENCE = ["<ref>", "a file that holds a reference, or - for stdin"] as const;
export const ATTESTATION = ["--attestation <file>", "write the run's evidence line here"] as const;
export const SIGNING_KEY = [
  "--signing-key <file>",
  "a PKCS#8 key, Ed25519 or P-256, that signs receipts",
] as const;
export const RECEIPT = ["--receipt <file>", "write the run's signed receipt here"] as const;
export const SOURCE_FILE = ["<file>", "a JavaScript module, or - for stdin"] as const;
export const INPUT = [
  "--input <file>",
  'a file of JSON for load("input"), or - for stdin',
] as const;
export const JOURNAL = [
  "--journal <file>",
  "record the run in this new file, to show, replay or resume it",
] as const;
export const JOURNAL_DIR = [
  "--journal-dir <dir>",
  "record each run in a file here, to show or replay it",
] as const;
export const JOURNAL_FILE = ["<journal>", "the journal of a run"] as const;
export const JSON_OUTPUT = ["--json", "print one JSON object at the end"] as const;
export const MCP = [
  "--mcp <file>",
  "a file of MCP servers (JSON, or Codex's TOML), whose tools are used",
] as const;

export const CELL_LIMIT_FLAGS = {
  timeoutMs: "wall time of a cell",
  cpuMs: "time that a cell spends computing",
  memoryMb: "memory of a cell",
  sourceBytes: "size of a program",
  outputBytes: "size of a cell's output and notifications",
  outputItems: "number of a cell's output items and notifications",
  toolInputBytes: "size of the inputs of a cell's open tool calls",
  toolResultBytes: "size of one tool result",
  toolCalls: "number of a cell's tool calls",
  openToolCalls: "number of a session's unanswered tool calls",
  timers: "number of a cell's pending timers",
  storeBytes: "size of a session's store",
  logBytes: "size of the console lines that a run of a model's code keeps",
} satisfies Record<keyof CellLimits, string>;

export interface SettingsFlags extends Partial<Limits> {
  config?: string;
  root?: string;
  referenceOnly?: boolean;
  allowEval?: boolean;
  globals?: string;
  requireConfinement?: boolean;
  signingKey?: string;
  allowOwner?: number[];
  allowGroupWrite?: boolean;
  refusePortable?: boolean;
  approvers?: string;
  revoked?: string;
  approvalsNeeded?: number;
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
  journal?: string;
  receipt?: string;
  input?: string;
  store?: [key: string, value: unknown][];
}

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export function repeatable<Value>(parse: (text: string) => Value) {
  return (text: string, earlier: Value[] = []): Value[] => [...earlier, parse(text)];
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

export function addLimitFlags(
  command: Command,
  flags: Partial<Record<keyof Limits, string>>,
): Command {
  const defaults: Partial<Record<string, number>> = DEFAULT_LIMITS;
  for (const [name, meaning] of Object.entries(flags)) {
    const option = new Option(
      `${flagOf(name)} <n>`,
      meaning.includes("(default") ? meaning : `${meaning} (default: ${defaults[name] ?? "none"})`,
    );
    command.addOption(option.argParser(wholeNumber).helpGroup("Limits:"));
  }
  return command;
}

export function addSourceFlags(command: Command): Command {
  return command
    .option("--root <dir>", "the directory that references are resolved beneath")
    .option("--config <file>", "a TOML file of settings; flags win over it")
    .option(
      "--allow-owner <uid>",
      "a user who may own a file (default: you and root)",
      repeatable(wholeNumber),
    )
    .option("--allow-group-write", "accept a file that its group can write")
    .option("--refuse-portable", "refuse references without a file identity");
}

function addApprovalFlags(command: Command): Command {
  return command
    .option(
      "--approvers <file>",
      "an OpenSSH allowed_signers file, whose keys must approve a program",
    )
    .option("--revoked <file>", "an OpenSSH file of revoked keys")
    .option("--approvals-needed <n>", "how many must approve (default: 1)", wholeNumber);
}

export function addCellFlags(command: Command): Command {
  addApprovalFlags(addSourceFlags(command))
    .option("--globals <set>", "codex (the default), or web to add URL, console, crypto and more")
    .option("--allow-eval", "let programs use eval and Function")
    .option("--require-confinement", "run nothing unless the kernel confines the workers");
  return addLimitFlags(command, CELL_LIMIT_FLAGS);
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
