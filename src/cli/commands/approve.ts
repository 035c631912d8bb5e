import { existsSync, statSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { sign, signedApproval, signerOf } from "../../admission/ssh-signature.js";
import { requireUsableInput } from "../../build/build.js";
import { requireTypeScript } from "../../build/drift.js";
import { summaryOf } from "../../build/review.js";
import { contentFaults } from "../../build/verify.js";
import type { Approval } from "../../contract/approval.js";
import { messageOf, SealrunError } from "../../contract/errors.js";
import {
  approvalFolderOf,
  withApprovalFiles,
  withApprovals,
  writeApprovalFile,
} from "../../pin/approval-files.js";
import { SourceRoot } from "../../pin/source-root.js";
import { reviewApprovals } from "../../pin/verify.js";
import { destinationOf, replaceFile } from "../../plumbing/replace-file.js";
import type { Policy } from "../../seal/authenticate.js";
import { type Program, programDigest } from "../../seal/program.js";
import { isProgram, parseReference } from "../../seal/reference.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, say, UsageError } from "../exit.js";
import { describeSince } from "../inputs/changes-since.js";
import { readReferenceFile } from "../inputs/files.js";
import { requireRoot, settingsFrom } from "../inputs/settings.js";
import { mayProceed } from "../inputs/terminal-prompts.js";

interface Flags extends SettingsFlags {
  key: string;
  by: string;
  expires?: string;
  since?: string;
}

type Terms = Omit<Approval, "signature">;

export default async function (paths: string[], flags: Flags): Promise<number> {
  const settings = await settingsFrom(flags);
  requireRoot(settings);
  const { by, since } = flags;
  const expires = flags.expires?.replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00:00Z");
  using root = new SourceRoot(settings);
  // A fault in any program is found before the first is signed.
  const candidates = [];
  for (const path of new Set(paths)) {
    candidates.push(await examine(path, { by, expires }, root, since));
  }
  const terms = `as ${JSON.stringify(by)}, ${expires ? `until ${expires}` : "with no expiry"}`;
  for (const { path, text, program, lines } of candidates) {
    lines.forEach(say);
    if (!(await mayProceed(`Approve it ${terms}?`))) return Exit.failed;
    const signature = await sign(signedApproval(programDigest(program), expires), flags.key);
    const approval = { by, expires, signature };
    const key = await requireRightKey(program, approval, settings.policy);
    const isApart = since !== undefined || existsSync(await approvalFolderOf(path));
    const file = isApart ? await writeApprovalFile(path, approval) : undefined;
    if (!isApart) await replaceIfUnchanged(path, text, approvedText(text, approval));
    const isAgain = program.approvals?.some((earlier) => earlier.by === by);
    say(`Approved ${terms}${isAgain ? ", in place of that name's earlier approval" : ""}.`);
    say(`The key is ${key}.${file ? ` Commit ${file}, and keep it beside the program.` : ""}`);
  }
  return Exit.completed;
}

/** All that can be refused before anyone is asked for a key, and what to show. */
async function examine(path: string, terms: Terms, root: SourceRoot, since: string | undefined) {
  if (path === "-" || statSync(path, { throwIfNoEntry: false })?.isFile() === false) {
    throw new UsageError("approve writes to the program's file, so it needs a regular file");
  }
  const text = await readReferenceFile(path);
  const whole = await withApprovalFiles(text, path);
  const program = parseReference(whole, root.settings.limits.sourceBytes);
  if (!isProgram(program)) {
    throw new UsageError(`${path} is a source reference; make a program with "sealrun build"`);
  }
  approvedText(whole, { ...terms, signature: "" });
  if (terms.expires && Date.parse(terms.expires) <= Date.now()) {
    throw new UsageError(`--expires ${terms.expires} is in the past`);
  }
  await requireUsableInput(program).catch((error: unknown) => {
    throw new UsageError(messageOf(error));
  });
  for (const fault of await contentFaults(program, root)) throw fault;
  requireTypeScript(program, root.settings.root);
  const review = { path, program, root, by: terms.by };
  const changes = since === undefined ? [] : [...(await describeSince(since, review)), ""];
  return { path, text, program, lines: [...changes, ...summaryOf(program)] };
}

/** The approvers say which keys a name has. Without them, its earlier approval is all that does. */
async function requireRightKey(program: Program, approval: Approval, policy: Policy) {
  const refusal = (why: string) =>
    new SealrunError("approval_refused", `nothing was saved: ${why}`);
  const digest = programDigest(program);
  const key = await signerOf(digest, approval);
  if (!key) throw refusal("ssh-keygen does not accept the signature that it made");
  const review = await reviewApprovals(withApprovals(program, [approval]), policy);
  if (review?.approvers.some(({ by }) => by === approval.by)) return key;
  if (review) throw refusal(review.faults.join("; ") || messageOf(review.refusal));
  for (const earlier of program.approvals ?? []) {
    const earlierKey = earlier.by === approval.by && (await signerOf(digest, earlier));
    if (!earlierKey || earlierKey === key) continue;
    throw refusal(
      `that name's approval was made with the key ${earlierKey}, and this is ${key}. To change ` +
        "keys, give a --config whose approvers list the new one, or remove that approval first",
    );
  }
  return key;
}

/** Works on the text, so that the author's order of keys stays. */
function approvedText(text: string, approval: Approval): string {
  const program = withApprovals(JSON.parse(text.replace(/^\uFEFF/, "")), [approval]);
  const approved = `${JSON.stringify(program, null, 2)}\n`;
  try {
    parseReference(approved);
  } catch (error) {
    if (!(error instanceof SealrunError)) throw error;
    const cause = error.message
      .replace("the reference is malformed: ", "")
      .replace(/"approvals\.\d+\.(by|expires)":?/, "--$1");
    throw new UsageError(`cannot add this approval: ${cause}`);
  }
  return approved;
}

/** The lock keeps two approvals that are written at once from losing one. */
async function replaceIfUnchanged(path: string, before: string, after: string): Promise<void> {
  const lock = `${await destinationOf(path)}.lock`;
  await using stack = new AsyncDisposableStack();
  const refuse = (error: NodeJS.ErrnoException): never => {
    const advice = `if no other approve is running, remove ${lock}`;
    throw new Error(`cannot write ${path} (${error.code === "EEXIST" ? advice : error.message})`);
  };
  await writeFile(lock, "", { flag: "wx" }).catch(refuse);
  stack.defer(() => rm(lock));
  if ((await readReferenceFile(path).catch(() => undefined)) !== before) {
    throw new Error(`${path} changed meanwhile, and was left as it is; approve it again`);
  }
  await replaceFile(path, after);
}
