// Enforces a policy with the target's bubblewrap. Codex names the policy, and never checks that it holds.
import { posix } from "node:path";
import { isWithin } from "../plumbing/paths.js";
import { shellQuote } from "../plumbing/shell.js";
import { TargetError } from "./errors.js";
import type { Facts } from "./facts.js";
import { fail, printable, words } from "./script.js";
import { noConnectFilter } from "./seccomp.js";

/** Everything can be read. A deeper entry overrules one that contains it. */
export interface Policy {
  hasNetwork: boolean;
  /** A read-only path cannot be made either, unless it `mayBeMissing`. */
  entries: { path: string; isWritable: boolean; mayBeMissing?: boolean }[];
}

const ISOLATION = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"];

const OWN_MOUNTS = ["--dev", "/dev", "--proc", "/proc"];

/**
 * A placeholder is known by its sticky bit. Each connection that needs it keeps a claim in it, an
 * empty directory, so that no other connection can remove it meanwhile.
 */
const PLACEHOLDER_MODE = "1755";

const isBeneathWritable = ({ entries }: Policy, path: string): boolean =>
  entries.some((entry) => entry.isWritable && entry.path !== path && isWithin(entry.path, path));

/** Only what exists can be mounted read-only, so a missing one gets a placeholder meanwhile. */
export function protectedPaths(policy: Policy): string[] {
  return policy.entries
    .filter(({ isWritable, mayBeMissing }) => !isWritable && !mayBeMissing)
    .filter(({ path }) => isBeneathWritable(policy, path))
    .map(({ path }) => path);
}

/** The second pass makes up for another connection's removing one during the first. */
function claimPlaceholders(paths: string[], claim: string): string {
  return `for sealrun_pass in 1 2; do
    set --
    for sealrun_path in ${words(paths)}; do
      [ -e "$sealrun_path" ] && [ ! -k "$sealrun_path" ] || [ -d "$sealrun_path/${claim}" ] ||
        set -- "$@" "$sealrun_path" "$sealrun_path/${claim}"
    done
    [ $# = 0 ] || command -p mkdir -m ${PLACEHOLDER_MODE} -- "$@" 2>/dev/null
  done`;
}

export function removePlaceholders(paths: Iterable<string>, claim: string): string {
  return `for path in ${words([...paths])}; do
    [ -k "$path" ] && command -p rmdir -- "$path/${claim}" "$path"
  done 2>/dev/null; :`;
}

/** bubblewrap follows links, and an earlier command could have made one lead anywhere. */
function refuseLinks(policy: Policy, path: string): string[] {
  if (!isBeneathWritable(policy, path)) return [];
  const complaint = fail(`the sandbox cannot be made, since ${path} is a symbolic link`);
  return [
    `[ -L ${shellQuote(path)} ] && ${complaint}`,
    ...refuseLinks(policy, posix.dirname(path)),
  ];
}

/** Commands that add bubblewrap's mounts to the shell's arguments. */
function mountsOf({ entries }: Policy): string[] {
  // Where two entries name one path, the read-only one is mounted last.
  const ordered = entries.toSorted(
    (a, b) => a.path.length - b.path.length || Number(b.isWritable) - Number(a.isWritable),
  );
  const add = (list: string[]) => `set -- "$@" ${words(list)}`;
  const mount = ({ path, isWritable, mayBeMissing }: Policy["entries"][number]) => {
    const added = add([isWritable ? "--bind-try" : "--ro-bind-try", path, path]);
    // A command can make such a path a link, on which every later sandbox would fail.
    const quoted = shellQuote(path);
    return mayBeMissing ? `[ -e ${quoted} ] && [ ! -L ${quoted} ] && ${added}` : added;
  };
  return [
    ...ordered.filter(({ path }) => path === "/").map(mount),
    add(OWN_MOUNTS),
    ...ordered.filter(({ path }) => path !== "/").map(mount),
  ];
}

/** The script that runs `script` inside the sandbox. It uses descriptors 6 and 7. */
export function confine(
  script: string,
  policy: Policy,
  { bwrap, machine }: Facts,
  claim: string,
): string {
  if (!bwrap) throw new TargetError("failed", "the target has no bubblewrap");
  const filter = noConnectFilter(machine);
  if (!filter) throw new TargetError("failed", `the sandbox does not know a ${machine} machine`);
  const network = policy.hasNetwork ? [] : ["--unshare-net", "--seccomp", "7"];
  return [
    ...new Set(
      policy.entries.flatMap(({ path, mayBeMissing }) =>
        mayBeMissing ? [] : refuseLinks(policy, path),
      ),
    ),
    claimPlaceholders(protectedPaths(policy), claim),
    `set -- ${words([bwrap, ...ISOLATION, ...network])}`,
    ...mountsOf(policy),
    // In a variable, the script is in no process list. With a session of its own it would lose its
    // terminal, and that terminal is no way out: nothing outside the sandbox reads it.
    `{ printf '${printable(filter)}' | sealrun_script=${shellQuote(script)} "$@"` +
      ` /bin/sh -c 'exec 7<&-; eval "$sealrun_script"' 7<&0 <&6 6<&-; } 6<&0`,
  ].join("\n");
}
