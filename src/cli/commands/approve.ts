import { statSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { isatty } from "node:tty";
import { sign, signedText, signerOf } from "../../admission/ssh-signature.js";
import { requireUsableInput } from "../../build/build.js";
import { requireTypeScript } from "../../build/drift.js";
import { contentFaults } from "../../build/verify.js";
import type { Approval } from "../../contract/approval.js";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { SourceRoot } from "../../pin/source-root.js";
import { reviewApprovals } from "../../pin/verify.js";
import { destinationOf, replaceFile } from "../../plumbing/replace-file.js";
import type { Policy } from "../../seal/authenticate.js";
import type { PinnedFile } from "../../seal/pinned-file.js";
import { type Program, programDigest } from "../../seal/program.js";
import { isProgram, parseReference } from "../../seal/reference.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, say, UsageError, warn } from "../exit.js";
import { readReferenceText } from "../inputs/files.js";
import { requireRoot, settingsFrom } from "../inputs/settings.js";
import { confirm } from "../inputs/terminal-prompts.js";

interface Flags extends SettingsFlags {
  key: string;
  by: string;
  expires?: string;
}

export default async function (path: string, flags: Flags): Promise<number> {
  const settings = await settingsFrom(flags);
  requireRoot(settings);
  if (path === "-" || statSync(path, { throwIfNoEntry: false })?.isFile() === false) {
    throw new UsageError("approve writes to the program's file, so it needs a regular file");
  }
  const text = await readReferenceText(path);
  const program = parseReference(text, settings.limits.sourceBytes);
  if (!isProgram(program)) {
    throw new UsageError(`${path} is a source reference; make a program with "sealrun build"`);
  }
  const { by } = flags;
  const expires = flags.expires?.replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00:00Z");
  approvedText(text, { by, expires, signature: "" }); // Refused before anyone is asked for a key.
  if (expires && Date.parse(expires) <= Date.now()) {
    throw new UsageError(`--expires ${expires} is in the past`);
  }
  await requireUsableInput(program).catch((error: unknown) => {
    throw new UsageError(messageOf(error));
  });
  using root = new SourceRoot(settings);
  for (const fault of await contentFaults(program, root)) throw fault;
  requireTypeScript(program, root.settings.root);

  summaryOf(program).forEach(say);
  const terms = `as ${JSON.stringify(by)}, ${expires ? `until ${expires}` : "with no expiry"}`;
  // Without a terminal there is nobody to ask, and the command itself is the consent.
  if (isatty(0) && isatty(2) && !(await confirm(`Approve it ${terms}?`, process.stdin))) {
    warn("nothing was signed");
    return Exit.failed;
  }
  const signature = await sign(signedText(programDigest(program), expires), flags.key);
  const approval = { by, expires, signature };
  const key = await requireRightKey(program, approval, settings.policy);
  await replaceIfUnchanged(path, text, approvedText(text, approval));
  const isAgain = program.approvals?.some((earlier) => earlier.by === by);
  say(`Approved ${terms}${isAgain ? ", in place of that name's earlier approval" : ""}.`);
  say(`The key is ${key}.`);
  return Exit.completed;
}

/** The approvers say which keys a name has. Without them, its earlier approval is all that does. */
async function requireRightKey(program: Program, approval: Approval, policy: Policy) {
  const refusal = (why: string) =>
    new SealrunError("approval_refused", `nothing was saved: ${why}`);
  const digest = programDigest(program);
  const key = await signerOf(digest, approval);
  if (!key) throw refusal("ssh-keygen does not accept the signature that it made");
  const review = await reviewApprovals(withApproval(program, approval), policy);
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

/** The grants come last, so that no long text can push them off the screen. */
function summaryOf(program: Program): string[] {
  const { name, description, files, imports = {}, input, globals, grants } = program;
  const shown = (value: unknown, absent = "") => JSON.stringify(value) ?? absent;
  const fileLine = ({ sha256, path, byteCount }: PinnedFile, index: number) =>
    `${sha256}  ${JSON.stringify(path)}, ${byteCount} bytes${index ? "" : ", the entry"}`;
  const rows: [label: string, lines: string[]][] = [
    ["program", [JSON.stringify(name)]],
    ["description", [shown(description, "none")]],
    ["input", [shown(input, "not checked")]],
    ["files", files.map(fileLine)],
    ["imports", Object.entries(imports).map(([from, path]) => `${shown(from)} is ${shown(path)}`)],
    ["globals", [globals ?? "the host's"]],
    ["tools", [grants.tools.map((each) => shown(each)).join(", ") || "none"]],
    ["sandbox", [grants.sandbox ?? "read-only, if run under Codex"]],
    ["eval", [grants.eval ? "allowed" : "not allowed"]],
    ["limits", [shown(grants.limits, "the host's")]],
    ["digest", [programDigest(program)]],
  ];
  return rows.flatMap(([label, lines]) =>
    lines.map((line, index) => (index ? "" : label).padEnd(13) + line),
  );
}

function withApproval(program: Program, approval: Approval): Program {
  const others = (program.approvals ?? []).filter(({ by }) => by !== approval.by);
  return { ...program, approvals: [...others, approval] };
}

/** Works on the text, so that the author's order of keys stays. */
function approvedText(text: string, approval: Approval): string {
  const program = withApproval(JSON.parse(text.replace(/^\uFEFF/, "")), approval);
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
  if ((await readReferenceText(path).catch(() => undefined)) !== before) {
    throw new Error(`${path} changed meanwhile, and was left as it is; approve it again`);
  }
  await replaceFile(path, after);
}
