// Codex's policy on a command's environment, applied to the target's login and never to this machine.
import * as v from "valibot";
import { recordOf } from "../plumbing/schema.js";
import { Text } from "./paths.js";

const CORE = [
  "PATH",
  "SHELL",
  "TMPDIR",
  "TEMP",
  "TMP",
  "HOME",
  "LANG",
  "LC_ALL",
  "LC_CTYPE",
  "LOGNAME",
  "USER",
];
const DEFAULT_EXCLUDES = ["*KEY*", "*SECRET*", "*TOKEN*"];

export const Variables = recordOf(v.pipe(Text, v.regex(/^[^=]+$/, "is no variable's name")), Text);

export const EnvironmentPolicy = v.object({
  inherit: v.picklist(["all", "core", "none"]),
  ignoreDefaultExcludes: v.boolean(),
  exclude: v.array(v.string()),
  set: Variables,
  includeOnly: v.array(v.string()),
});

function matcher(patterns: string[]): (name: string) => boolean {
  const translate = (part: string) =>
    part === "?" ? "." : part[0] === "*" ? ".*" : RegExp.escape(part);
  const expressions = patterns.map(
    (each) => new RegExp(`^${each.replace(/\*+|./gsu, translate)}$`, "isu"),
  );
  return (name) => expressions.some((expression) => expression.test(name));
}

export function applyPolicy(
  loginNames: string[],
  policy: v.InferOutput<typeof EnvironmentPolicy> | null | undefined,
  added: Record<string, string>,
): { inherited: string[]; variables: Record<string, string> } {
  if (!policy) return { inherited: [], variables: added };
  const { inherit, ignoreDefaultExcludes, exclude, set, includeOnly } = policy;
  const isOffered = matcher({ all: ["*"], core: CORE, none: [] }[inherit]);
  const isExcluded = matcher([...exclude, ...(ignoreDefaultExcludes ? [] : DEFAULT_EXCLUDES)]);
  const isIncluded = matcher(includeOnly.length > 0 ? includeOnly : ["*"]);
  const kept = Object.entries(set).filter(([name]) => isIncluded(name));
  return {
    inherited: loginNames.filter(
      (name) => isOffered(name) && !isExcluded(name) && isIncluded(name),
    ),
    variables: { ...Object.fromEntries(kept), ...added },
  };
}
