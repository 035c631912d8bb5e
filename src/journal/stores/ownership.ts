// Whoever can write a journal chooses the past of a resumed run. So it must pass the owner and mode
// checks of a source file, which are `CheckPolicy` in native/seal/source_file.cc.
import { fstatSync } from "node:fs";
import { SealrunError } from "../../contract/errors.js";
import { shellQuote } from "../../plumbing/shell.js";
import type { Policy } from "../../seal/authenticate.js";
import type { JournalReader } from "../reader.js";

/** Judges the open descriptor, since the path may lead elsewhere by now. */
export function requireTrustedFile(
  { descriptor, name: path }: JournalReader,
  policy: Policy,
): void {
  const { uid, mode } = fstatSync(descriptor);
  const refuse = (fault: string, fix: string) => {
    const advice = `If you trust what it holds, run: ${fix} ${shellQuote(path)}`;
    return new SealrunError("policy_refused", `${path} cannot be resumed: ${fault}. ${advice}`);
  };
  if (!policy.allowedOwners.includes(uid)) {
    const [owner = 0] = policy.allowedOwners;
    throw refuse(`its owner, uid ${uid}, is not in "allowedOwners"`, `chown ${owner}`);
  }
  const its = `its mode ${(mode & 0o7777).toString(8).padStart(4, "0")}`;
  const [bits, who] = policy.allowGroupWrite ? [0o002, "o"] : [0o022, "go"];
  if (mode & bits) throw refuse(`${its} lets other users write it`, `chmod ${who}-w`);
  if (mode & 0o7000) throw refuse(`${its} has a set-id or sticky bit`, "chmod ug-s,-t");
}
