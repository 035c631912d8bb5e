import { statSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { createInterface } from "node:readline";
import { isatty } from "node:tty";
import { sign, signedText } from "../../admission/ssh-signature.js";
import { requireUsableInput } from "../../build/build.js";
import { findDrift } from "../../build/drift.js";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { fileFaults } from "../../pin/verify.js";
import { destinationOf, replaceFile } from "../../plumbing/replace-file.js";
import { visibleJson, visibleLine } from "../../plumbing/terminal.js";
import { type Approval, type Program, programDigest } from "../../seal/program.js";
import { isProgram, parseReference } from "../../seal/reference.js";
import { Root } from "../../seal/root.js";
import { Exit, reportError, UsageError, warn } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { readReferenceText } from "../input.js";
import { requireRoot, settingsFrom } from "../settings.js";

interface Flags extends SettingsFlags {
  key: string;
  by: string;
  expires?: string;
}

export default function (path: string, flags: Flags): Promise<number> {
  return approve(path, flags).catch((error: unknown) => {
    // A message may quote the program, as that of an unknown key does.
    if (error instanceof Error) {
      error.message = error.message.split("\n").map(visibleLine).join("\n  ");
    }
    return reportError(error);
  });
}

async function approve(path: string, flags: Flags): Promise<number> {
  const given = await settingsFrom(flags);
  const settings = { ...given, root: requireRoot(given) };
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
  withApproval(text, { by, expires, signature: "" }); // Refused before anyone is asked for a key.
  if (expires && Date.parse(expires) <= Date.now()) {
    throw new UsageError(`--expires ${expires} is in the past`);
  }
  await requireUsableInput(program).catch((error: unknown) => {
    throw new UsageError(messageOf(error));
  });
  using root = new Root(settings.root);
  for await (const fault of fileFaults(program, root, settings)) throw fault;

  console.log(summaryOf(program).join("\n"));
  for (const drift of await findDrift(program, settings.root, settings.limits.sourceBytes)) {
    warn(visibleLine(`warning: ${drift}`));
  }
  const terms = `as ${visibleJson(by)}, ${expires ? `until ${expires}` : "with no expiry"}`;
  if (!(await isConfirmed(`Approve it ${terms}? [y/N] `))) {
    warn("nothing was signed");
    return Exit.failed;
  }
  const signature = await sign(signedText(programDigest(program), expires), flags.key);
  await replaceIfUnchanged(path, text, withApproval(text, { by, expires, signature }));
  const isAgain = program.approvals?.some((approval) => approval.by === by);
  console.log(`Approved ${terms}${isAgain ? ", in place of that name's earlier approval" : ""}.`);
  return Exit.completed;
}

/** The grants come last, so that no long text can push them off the screen. */
function summaryOf(program: Program): string[] {
  const { name, description, files, imports = {}, input, globals, grants } = program;
  const shown = (value: unknown, absent: string) =>
    value === undefined ? absent : visibleJson(value);
  const rows: [label: string, lines: string[]][] = [
    ["program", [visibleJson(name)]],
    ["description", [shown(description, "none")]],
    ["input", [shown(input, "not checked")]],
    [
      "files",
      files.map(
        (file, index) =>
          `${file.sha256}  ${visibleJson(file.path)}, ${file.byteCount} bytes${index ? "" : ", the entry"}`,
      ),
    ],
    ["imports", Object.entries(imports).map((pair) => pair.map(visibleJson).join(" is "))],
    ["globals", [globals ?? "the host's"]],
    ["tools", [grants.tools.map(visibleJson).join(", ") || "none"]],
    ["sandbox", [grants.sandbox ?? "read-only, if run under Codex"]],
    ["eval", [grants.eval ? "allowed" : "not allowed"]],
    ["limits", [shown(grants.limits, "the host's")]],
    ["digest", [programDigest(program)]],
  ];
  return rows.flatMap(([label, lines]) =>
    lines.map((line, index) => (index ? "" : label).padEnd(13) + line),
  );
}

/** Without a terminal there is nobody to ask, and the command itself is the consent. */
async function isConfirmed(question: string): Promise<boolean> {
  if (!isatty(0) || !isatty(2)) return true;
  process.stderr.write(question);
  const lines = createInterface({ input: process.stdin });
  const { value: answer } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(String(answer).trim());
}

/** Works on the text, so that the author's order of keys stays. */
function withApproval(text: string, approval: Approval): string {
  const program: Program = JSON.parse(text.replace(/^\uFEFF/, ""));
  const others = (program.approvals ?? []).filter(({ by }) => by !== approval.by);
  const approved = `${JSON.stringify({ ...program, approvals: [...others, approval] }, null, 2)}\n`;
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
  stack.use(
    await open(lock, "wx").catch((error: NodeJS.ErrnoException) => {
      const cause =
        error.code === "EEXIST"
          ? `if no other approve is running, remove ${lock}`
          : messageOf(error);
      throw new Error(`cannot write ${path} (${cause})`);
    }),
  );
  stack.defer(() => rm(lock));
  if ((await readReferenceText(path).catch(() => undefined)) !== before) {
    throw new Error(`${path} changed meanwhile, and was left as it is; approve it again`);
  }
  await replaceFile(path, after);
}
