// Reads just enough of Codex's command line to keep it on our host, and on a target.
import { parseArgs } from "node:util";
import { unusable } from "../errors.js";
import { removeLocalExecutables } from "./local-executables.js";
import { isTable, parseOverride } from "./toml.js";

const VALUE = { type: "string" } as const;
/** Only so that their values are not taken for flags or commands. */
const OPTIONS = {
  config: { ...VALUE, short: "c" },
  cd: { ...VALUE, short: "C" },
  model: { ...VALUE, short: "m" },
  profile: { ...VALUE, short: "p" },
  sandbox: { ...VALUE, short: "s" },
  image: { ...VALUE, short: "i" },
  "ask-for-approval": { ...VALUE, short: "a" },
  "output-last-message": { ...VALUE, short: "o" },
  "add-dir": VALUE,
  "local-provider": VALUE,
  listen: VALUE,
  enable: VALUE,
  disable: VALUE,
};

const OTHER_HOST_FLAGS = ["code-mode-host", "remote", "cloud"];
/** These reach Codex through a daemon or a cloud, or would replace the copy that was verified. */
const OTHER_HOST_COMMANDS = ["agents", "queue", "cloud", "remote-control", "update"];
const OTHER_HOST_SERVERS = ["daemon", "proxy"];
/** These skip the file that names the target, or act on this machine whatever it says. */
const LOCAL_FLAGS = ["ignore-user-config", "worktree"];
const LOCAL_COMMANDS = ["sandbox", "apply", "a", "exec-server"];
const HOST_FEATURE =
  /^features\.code_mode(_host|_only)?(\.enabled|\.disable_in_process_fallback)?$/;

export interface CodexArguments {
  /** Every `-c`, and `--enable` and `--disable` in that form, to be given together. */
  overrides: string[];
  rest: string[];
  command: string;
  /** The name of the one that applies. */
  profile: string | undefined;
  /** The values of each flag, by its long name. */
  flags: Map<string, string[]>;
}

function refuseArgument(argument: string, reason: string): never {
  throw unusable(`Codex's ${argument} is refused: ${reason}`);
}

function switchesHostOff(key: string, value: unknown): boolean {
  if (!isTable(value)) return HOST_FEATURE.test(key) && value !== true;
  return Object.entries(value).some(([name, inner]) => switchesHostOff(`${key}.${name}`, inner));
}

export function readCodexArguments(args: string[]): CodexArguments {
  const { tokens } = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
  const end = tokens.find(({ kind }) => kind === "option-terminator")?.index ?? args.length;
  const overrides: string[] = [];
  const flags = new Map<string, string[]>();
  const words: string[] = [];
  const taken = new Set<number>();
  for (const token of tokens.filter(({ index }) => index < end)) {
    if (token.kind === "positional") words.push(token.value);
    if (token.kind !== "option") continue;
    const { name, index, inlineValue, rawName } = token;
    // Codex's parser reads `-c=x` as `-c x`.
    const value =
      (inlineValue && rawName.length === 2 ? token.value?.replace(/^=/, "") : token.value) ?? "";
    flags.set(name, [...(flags.get(name) ?? []), value]);
    if (!["config", "enable", "disable"].includes(name)) continue;
    overrides.push(name === "config" ? value : `features.${value}=${name === "enable"}`);
    taken.add(index).add(inlineValue ? index : index + 1);
  }

  const [command = "", inner = ""] = words;
  const reason = "it would not run on the verified host";
  for (const flag of OTHER_HOST_FLAGS) if (flags.has(flag)) refuseArgument(`--${flag}`, reason);
  if (OTHER_HOST_COMMANDS.includes(command)) refuseArgument(command, reason);
  if (command === "logout" || (command === "login" && inner !== "status")) {
    refuseArgument(command, "the login is a copy of your own, so do that with plain codex");
  }
  if (command === "app-server" && words.some((word) => OTHER_HOST_SERVERS.includes(word))) {
    refuseArgument(`app-server ${inner}`, reason);
  }
  for (const { key, value } of overrides.map(parseOverride)) {
    if (switchesHostOff(key, value)) {
      refuseArgument(`setting ${key}`, "it would switch the host off");
    }
  }
  const profile = flags.has("ignore-user-config") ? undefined : flags.get("profile")?.at(-1);
  const rest = args.filter((_arg, index) => !taken.has(index));
  return { overrides, flags, command, profile, rest };
}

export function refuseLocalWork(
  { flags, command, overrides }: CodexArguments,
  allowsPrograms = false,
): void {
  const reason = "it would work on this machine, not on the target";
  for (const flag of LOCAL_FLAGS) if (flags.has(flag)) refuseArgument(`--${flag}`, reason);
  if (LOCAL_COMMANDS.includes(command)) refuseArgument(command, reason);
  const [setting] = overrides.flatMap((each) => removeLocalExecutables(parseOverride(each).layer));
  if (setting === undefined || allowsPrograms) return;
  const advice = "it runs programs on this machine, which needs --allow-local-programs";
  refuseArgument(`setting ${setting}`, advice);
}
