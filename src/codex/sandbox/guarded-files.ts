// The files that hold policy or a record. No sandboxed command may be able to change any of them.
import { existsSync, statSync } from "node:fs";
import type { Settings } from "../../config/settings.js";
import { orElse } from "../../plumbing/or-else.js";
import { unusable } from "../errors.js";
import type { WritableRoots } from "./writable-roots.js";

/** Each path as it is opened, since making it absolute would hide a link that comes before `..`. */
export interface GuardedFiles {
  config?: string | undefined;
  settings?: Settings | undefined;
  /** The files that references were read from, or - for stdin. */
  references?: string[] | undefined;
  attestation?: string | undefined;
  receipt?: string | undefined;
  journal?: string | undefined;
  stateDir?: string | undefined;
  sshKeygen?: string | undefined;
}

export function guardFiles(files: GuardedFiles, writable: WritableRoots): void {
  const { policy, host, signingKey = "" } = files.settings ?? {};
  // With approvers, a reference is trusted for its signatures and not for where it lies.
  const references = policy?.approvers ? [] : (files.references ?? []);
  const guarded = {
    "the --config file": files.config,
    "the --approvers file": policy?.approvers,
    "the --deciders file": policy?.deciders,
    "the --revoked file": policy?.revoked,
    "the ssh-keygen on PATH": files.sshKeygen,
    // What names no file may be the key's own text, which a refusal must not quote.
    "the signing key": existsSync(signingKey) ? signingKey : undefined,
    "a reference that no approvers check": references.filter((path) => path !== "-"),
    "the --evidence file": host?.evidence,
    "the directory of journals": host?.journalDir,
    "the --attestation file": files.attestation,
    "the --receipt file": files.receipt,
    "the journal": files.journal,
    "the state directory (--state-dir)": files.stateDir,
  };
  for (const [what, paths = []] of Object.entries(guarded)) {
    for (const path of [paths].flat()) {
      writable.requireOutside(path, what);
      if (writable.paths.length === 0 || !hasOtherName(path)) continue;
      const message = `${what}, ${path}, has another hard link, which could lie where Codex's sandbox can write`;
      throw unusable(message);
    }
  }
}

function hasOtherName(path: string): boolean {
  const stats = orElse(() => statSync(path), undefined);
  // A command runs as this user, and so can make any such file writable.
  return stats?.isFile() === true && stats.nlink > 1 && stats.uid === process.geteuid?.();
}
