// A refusal in full, for the operator: the check, what was expected and found, and the fix.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Settings } from "../config/settings.js";
import { sha256 as digestOf } from "../plumbing/digest.js";
import { orElse } from "../plumbing/or-else.js";
import { shellQuote } from "../plumbing/shell.js";
import type { Expectation, Refusal } from "../seal/authenticate.js";
import type { FileStatus } from "../seal/binding.js";
import type { FileIdentity } from "../seal/reference.js";

const SOURCE_FIXES = {
  again: "review the file, then pin it again",
  portable: "pin it again without --portable",
};
export const PROGRAM_FIXES = {
  again: "review the file, then build and approve the program again",
  portable: "drop --refuse-portable, since a program's files have no identity",
};

export function identityOf({ uid, mode, device, inode }: FileStatus): FileIdentity {
  const octal = mode.toString(8).padStart(4, "0");
  return { uid, mode: octal, device: String(device), inode: String(inode) };
}

export function explain(
  refusal: Refusal,
  expected: Expectation,
  settings: Settings & { root: string },
  fixes = SOURCE_FIXES,
): string {
  const [check, wanted, found, fix] = describe(refusal, expected, settings, fixes);
  const ending = endingsThatDiffer(refusal, expected, settings);
  return `${expected.path} failed the ${check} check
  expected: ${wanted}
  found:    ${found}
  fix:      ${ending ? `only its line endings differ, so ${ending}` : fix}`;
}

const GIT_ADVICE = 'Git leaves them alone if .gitattributes marks the file as "-text"';

/** It reads the file by its path, which is good enough for advice. */
function endingsThatDiffer(
  { check, status }: Refusal,
  { path, sha256: wanted }: Expectation,
  { root, limits }: Settings & { root: string },
): string | undefined {
  if ((check !== "size" && check !== "digest") || status.size > 2 * limits.sourceBytes) return;
  const text = orElse(() => readFileSync(resolve(root, path), "utf8"), "");
  const [name] =
    Object.entries({ LF: "\n", CRLF: "\r\n" }).find(
      ([, end]) => digestOf(text.replaceAll(/\r?\n/g, end)) === wanted,
    ) ?? [];
  return name && `restore them to ${name}. ${GIT_ADVICE}`;
}

function describe(
  { check, status, depth = 0, sha256 }: Refusal,
  expected: Expectation,
  { root, policy, limits }: Settings & { root: string },
  fixes: typeof SOURCE_FIXES,
): readonly [check: string, expected: string, found: string, fix: string] {
  const file = shellQuote(resolve(root, expected.path));
  const reached = expected.path.split("/", depth + 1).join("/");
  const found = identityOf(status);
  const byPath = (what: string, fix: string) =>
    ["path", "a regular file, reached from the root through no link", what, fix] as const;

  switch (check) {
    case "path":
    case "missing":
      return byPath(`${reached} does not exist`, "check the root, or put the file there");
    case "symlink":
      return byPath(`${reached} is a symbolic link`, "pin the real path, or copy the file there");
    case "not_directory":
      return byPath(`${reached} is not a directory`, "check the root and the path");
    case "not_file":
      return byPath(`${reached} is not a regular file`, "name a regular file");
    case "unreadable":
      return byPath(`${reached} cannot be opened`, "let this user read it and enter its folders");
    case "links":
      return ["link count", "1 link", `${status.links} links`, "replace it with a copy of itself"];
    case "owner": {
      const fix = `chown ${policy.allowedOwners[0] ?? 0} ${file}`;
      return ["owner", `uid ${policy.allowedOwners.join(" or ")}`, `uid ${status.uid}`, fix];
    }
    case "writable": {
      const [who, bits] = policy.allowGroupWrite ? ["others", "o"] : ["group or others", "go"];
      return ["mode", `not writable by ${who}`, `mode ${found.mode}`, `chmod ${bits}-w ${file}`];
    }
    case "special_bits":
      return ["mode", "no set-id or sticky bit", `mode ${found.mode}`, `chmod ug-s,-t ${file}`];
    case "portable":
      return ["policy", "a file identity", `"host-policy"`, fixes.portable];
    case "uid":
    case "mode":
    case "device":
    case "inode": {
      const pinned = typeof expected.identity === "object" ? expected.identity[check] : "";
      const fix = `pin it again with --sha256 ${expected.sha256}; add --portable to survive copying`;
      return ["identity", `${check} ${pinned}`, `${check} ${found[check]}`, fix];
    }
    case "size":
      return ["size", `${expected.byteCount} bytes`, `${status.size} bytes`, fixes.again];
    case "too_large": {
      const most = `at most ${limits.sourceBytes} bytes`;
      return ["size", most, `${status.size} bytes`, "raise --source-bytes"];
    }
    case "changed":
      return ["read", "no change", "it changed while being read", "stop the writer and try again"];
    case "io":
      return ["read", "a readable file", "a system error", "check the disk and open-file limit"];
    case "digest":
      return ["digest", `sha256 ${expected.sha256}`, `sha256 ${sha256}`, fixes.again];
    case "encoding":
      return ["encoding", "UTF-8", "other bytes", `save it as UTF-8, ${fixes.again}`];
  }
}
