// The operator's two files of keys. ssh-keygen reads them for itself. They are read here to notice
// an edit, and to refuse the forms in which ssh-keygen would overlook a line without a word.
import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { messageOf } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import type { KeyFiles } from "./ssh-signature.js";

const KRL_MAGIC = "SSHKRL\n\0";
const KEY = /\sAAAA[\w+/]{40}/g;

/** Changes with each write to either file, even one that is undone. Throws if one is unusable. */
export function stateOfKeyFiles({ approvers, revoked }: KeyFiles): string {
  return [approvers, revoked].map((path) => path && stateOf(path)).join();
}

function stateOf(path: string): string {
  try {
    using opened = new DisposableStack();
    // A pipe could be read only once, and opening one would stall the host.
    const file = opened.adopt(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), closeSync);
    const status = fstatSync(file, { bigint: true });
    if (!status.isFile()) throw new Error("it is not a regular file");
    const bytes = readFileSync(file);
    const fault = findFormFault(bytes.toString("latin1"));
    if (fault) throw new Error(fault);
    return `${status.ino} ${status.ctimeNs} ${sha256(bytes)}`;
  } catch (error) {
    throw new Error(`cannot use ${path} (${messageOf(error)})`, { cause: error });
  }
}

/** An overlooked line may be a revoked key, or the `!name` that keeps a name out. */
function findFormFault(bytes: string): string | undefined {
  if (bytes.startsWith(KRL_MAGIC)) return undefined;
  if (bytes.includes("\0")) return "it holds a zero byte, as UTF-16 does; save it as UTF-8";
  if (bytes.includes("\xEF\xBB\xBF")) return "it has a byte order mark; save it without one";
  if (/\r[^\r\n]/.test(bytes)) return "its lines end in CR alone; save it with LF";
  const crowded = bytes
    .split("\n")
    .findIndex((line) => !/^\s*#/.test(line) && (line.match(KEY)?.length ?? 0) > 1);
  return crowded < 0 ? undefined : `line ${crowded + 1} holds two keys; give each its own line`;
}
