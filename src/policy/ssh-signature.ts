// An approval as OpenSSH sees it. `ssh-keygen -Y` does all of the cryptography.
import { once } from "node:events";
import { mkdtempDisposable, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { spawn } from "../plumbing/spawn.js";
import { type Approval, PROGRAM_VERSION } from "../seal/program.js";

export const NAMESPACE = "sealrun-approval";
const CHECK_MS = 10_000;

export function signedText(programDigest: string, expires = "never"): string {
  return `${PROGRAM_VERSION}\n${programDigest}\n${expires}\n`;
}

export type Verdict = { fingerprint: string } | { fault: string };

/** Rejects if ssh-keygen gave no verdict. Both paths must be absolute. */
export async function checkSignature(
  { by, signature }: Approval,
  signed: string,
  files: { approvers: string; revoked: string | undefined },
): Promise<Verdict> {
  // Whoever could swap this file could only offer another signature of the same text.
  await using folder = await mkdtempDisposable(join(tmpdir(), "sealrun-approval-"));
  const signatureFile = join(folder.path, "signature");
  await writeFile(signatureFile, signature);
  // Joined to its option, a principal cannot be read as another one.
  const args = ["-Y", "verify", "-n", NAMESPACE, `-I${by}`, "-s", signatureFile];
  args.push("-f", files.approvers, ...(files.revoked ? ["-r", files.revoked] : []));
  const child = spawn("ssh-keygen", args, { timeout: CHECK_MS, killSignal: "SIGKILL" });
  child.stdin.on("error", () => {}).end(signed); // It may refuse before it reads.
  const [said, complaint, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (status === null) throw new Error("ssh-keygen was stopped before it had answered");
  const [, fingerprint] = /^Good .* key (SHA256:\S+)\n$/s.exec(said) ?? [];
  if (status === 0 && fingerprint) return { fingerprint };
  const reason = complaint.trim().replaceAll(/\s*[\r\n]+/g, "; ");
  return { fault: reason || "its key is revoked, or is not listed for that name" };
}
