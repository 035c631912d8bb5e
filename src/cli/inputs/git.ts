// A program as an earlier commit had it.
import { execFileSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename, dirname, relative } from "node:path";
import type { Version } from "../../build/review.js";
import { messageOf } from "../../contract/errors.js";
import { approvalFileName, parseApproval, withApprovals } from "../../pin/approval-files.js";
import { sha256 } from "../../plumbing/digest.js";
import { orElse } from "../../plumbing/or-else.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import { UsageError } from "../exit.js";

/** Undefined if the commit has no program at that path. Of the approvals beside it, it has only that of `by`. */
export function versionAt(
  ref: string,
  path: string,
  root: string,
  by: string,
): Version | undefined {
  const file = realpathSync(path);
  const cwd = dirname(file);
  const git = (...args: string[]) =>
    execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe", maxBuffer: 2 ** 28 });
  let commit: string;
  try {
    commit = git("rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`).trim();
  } catch (error) {
    const why = String(Object(error).stderr ?? "").trim() || messageOf(error);
    throw new UsageError(
      `--since ${ref} is no commit of the repository that holds ${path} (${why})`,
    );
  }
  const blob = (name: string) => orElse(() => git("cat-file", "blob", `${commit}:./${name}`), "");
  const program = referenceIn(blob(basename(file)));
  if (!isProgram(program)) return undefined;
  const apart = blob(`${basename(file)}.approvals/${approvalFileName(by)}`);
  return {
    program: withApprovals(
      program,
      orElse(() => [parseApproval(apart)], []),
    ),
    textOf(listed) {
      // A diff against any other text could hide a change.
      const text = blob(relative(cwd, `${realpathSync(root)}/${listed.path}`));
      return sha256(text) === listed.sha256 ? text : undefined;
    },
  };
}
