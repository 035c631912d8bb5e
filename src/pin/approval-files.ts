// Approvals that lie beside their program, one in each file, so that two branches can each add one.
import { existsSync } from "node:fs";
import * as fs from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { type Approval, ApprovalSchema } from "../contract/approval.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { parseExactJson } from "../plumbing/exact-numbers.js";
import { destinationOf, replaceFile } from "../plumbing/replace-file.js";
import { describeIssue } from "../plumbing/schema.js";
import type { Program } from "../seal/program.js";
import { isProgram, parseReference, referenceIn } from "../seal/reference.js";

export const approvalFolderOf = async (path: string) => `${await destinationOf(path)}.approvals`;

export const approvalFileName = (by: string) =>
  `${encodeURIComponent(by).replaceAll("%40", "@").replace(/^\./, "%2E")}.json`;

export function parseApproval(text: string): Approval {
  const result = v.safeParse(ApprovalSchema, parseExactJson(text));
  if (!result.success) throw new Error(describeIssue(result.issues));
  return result.output;
}

/** Hidden files are left out, such as those that macOS adds. */
export async function readApprovalFiles(path: string): Promise<Map<string, Approval>> {
  const folder = await approvalFolderOf(path).catch(() => "");
  const names = existsSync(folder) ? await fs.readdir(folder) : [];
  const found = new Map<string, Approval>();
  for (const name of names.filter((each) => /^[^.].*\.json$/.test(each)).toSorted()) {
    const file = join(folder, name);
    try {
      found.set(file, parseApproval(new TextDecoder().decode(await fs.readFile(file))));
    } catch (error) {
      throw new SealrunError("invalid_request", `${file} is not an approval (${messageOf(error)})`);
    }
  }
  return found;
}

/** Resolves to the file's path. */
export async function writeApprovalFile(path: string, approval: Approval): Promise<string> {
  const folder = await approvalFolderOf(path);
  const file = join(folder, approvalFileName(approval.by));
  await fs.mkdir(folder, { recursive: true });
  await replaceFile(file, `${JSON.stringify(approval, null, 2)}\n`);
  return file;
}

export function withApprovals(program: Program, added: Approval[]): Program {
  const isReplaced = ({ by }: Approval) => added.some((each) => each.by === by);
  const kept = (program.approvals ?? []).filter((each) => !isReplaced(each));
  return { ...program, approvals: [...kept, ...added] };
}

/** `text` is what the file at `path` holds. Any other text than a program's comes back as it is. */
export async function withApprovalFiles(text: string, path: string): Promise<string> {
  const added = [...(await readApprovalFiles(path)).values()];
  const program = added.length > 0 ? referenceIn(text) : undefined;
  return isProgram(program) ? JSON.stringify(withApprovals(program, added)) : text;
}

/** Reads a program's file, with the approvals that lie beside it. It checks only their form. */
export async function readProgram(path: string): Promise<Program> {
  const text = await fs.readFile(path, "utf8").catch((cause: unknown) => {
    const message = `cannot read ${path} (${messageOf(cause)})`;
    throw new SealrunError("invalid_settings", message, { cause });
  });
  const program = parseReference(await withApprovalFiles(text, path));
  if (isProgram(program)) return program;
  throw new SealrunError("invalid_request", `${path} is a source reference, and not a program`);
}
