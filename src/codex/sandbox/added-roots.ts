// The directories of `--writable-root`.
import { realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { PathMap } from "../../exec-server/paths.js";
import { isWithin } from "../../plumbing/paths.js";
import { shellQuote } from "../../plumbing/shell.js";
import type { Target } from "../../target/target.js";
import { unusable } from "../errors.js";
import type { SandboxMode } from "./permissions.js";

const badRoot = (root: string, reason: string) => unusable(`--writable-root ${root} ${reason}`);

function realHere(root: string): string {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(root);
  throw badRoot(root, "is not a directory");
}

async function realOnTarget(root: string, target: Target, paths: PathMap): Promise<string> {
  if (!isAbsolute(root)) throw badRoot(root, "must be a full path on the target");
  const printed = await target.run(
    `if cd -P -- ${shellQuote(root)} 2>/dev/null; then printf %s "$PWD"; fi`,
  );
  const real = printed.toString();
  if (real === "") throw badRoot(root, "is not a directory on the target");
  if (paths.local === paths.remote || !isWithin(paths.local, real)) return real;
  throw badRoot(root, "lies in the local workspace, which stands for the target's directory");
}

/** Their real paths, on the machine where commands run. Codex would skip a missing one in silence. */
export async function resolveAddedRoots(
  roots: string[],
  allowed: SandboxMode,
  remote: { target: Target; paths: PathMap } | undefined,
): Promise<string[]> {
  const real = [];
  for (const root of roots) {
    if (allowed === "read-only") throw badRoot(root, "needs --sandbox workspace-write");
    real.push(remote ? await realOnTarget(root, remote.target, remote.paths) : realHere(root));
  }
  return real;
}
