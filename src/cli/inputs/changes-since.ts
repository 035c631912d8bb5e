// Compares a program with what an earlier commit had, for its reviewer.
import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { signerOf } from "../../admission/ssh-signature.js";
import { changesSince, type Version } from "../../build/review.js";
import { readSources } from "../../build/sources.js";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { approvalFileName, parseApproval, withApprovals } from "../../pin/approval-files.js";
import type { SourceRoot } from "../../pin/source-root.js";
import { sha256 } from "../../plumbing/digest.js";
import { orElse } from "../../plumbing/or-else.js";
import { type Program, programDigest } from "../../seal/program.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import { UsageError } from "../exit.js";

interface Review {
  path: string;
  program: Program;
  root: SourceRoot;
  by: string;
}

/** Undefined if the commit has no program at that path. Of the approvals beside it, it has only that of `by`. */
function versionAt(ref: string, path: string, root: string, by: string): Version | undefined {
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
      const text = blob(relative(cwd, join(root, listed.path)));
      return sha256(text) === listed.sha256 ? text : undefined;
    },
  };
}

/** A diff is a whole review only for someone who approved what it starts from. */
async function baselineOf(program: Program, old: Version | undefined, by: string) {
  if (!old) return { old, heading: "It is new:" };
  const digest = programDigest(old.program);
  const approval = old.program.approvals?.findLast((each) => each.by === by);
  if (approval && (await signerOf(digest, approval))) return { old, heading: "What has changed:" };
  const unseen = `${JSON.stringify(by)} had not approved it then`;
  if (digest === programDigest(program)) {
    return { old: undefined, heading: `It is the same, but ${unseen}, so here is all of it:` };
  }
  return { old, heading: `${unseen}, so these changes are only a part of what you sign:` };
}

export async function describeSince(ref: string, { path, program, root, by }: Review) {
  const folder = realpathSync(root.settings.root);
  const textOf: Version["textOf"] = (file) => {
    const source = readFileSync(join(folder, file.path), "utf8");
    if (sha256(source) === file.sha256) return source;
    throw new SealrunError("digest_mismatch", `${file.path} changed while it was being shown`);
  };
  const entry = program.files[0]?.path ?? "";
  const readOwn = () => readSources(folder, entry, root.settings.limits.sourceBytes).files;
  const own = orElse<{ path: string }[]>(readOwn, program.files);
  const isOwn = (name: string) => own.some((file) => file.path === name);
  const { old, heading } = await baselineOf(program, versionAt(ref, path, folder, by), by);
  return [`${path} since ${ref}. ${heading}`, ...changesSince(old, { program, textOf, isOwn })];
}
