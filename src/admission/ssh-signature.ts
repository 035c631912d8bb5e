// An approval or a decision, as OpenSSH sees it. `ssh-keygen -Y` does all of the cryptography.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, unlinkSync, writeSync } from "node:fs";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Approval } from "../contract/approval.js";
import { messageOf } from "../contract/errors.js";
import { spawn } from "../plumbing/spawn.js";
import { PROGRAM_VERSION } from "../seal/program.js";

const CHECK_MS = 10_000;

/** A signature that is known to be good. Its key approves nothing. */
const PROBE = {
  signed: "probe",
  namespace: "sealrun-probe",
  signer:
    "probe ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBaxfKlVzuSwJaF4tRqC26NdV7NH42GiRQwtS7HArcNG\n",
  signature: `-----BEGIN SSH SIGNATURE-----
U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgFrF8qVXO5LAloXi1GoLbo11Xs0
fjYaJFDC1LscCtw0YAAAANc2VhbHJ1bi1wcm9iZQAAAAAAAAAGc2hhNTEyAAAAUwAAAAtz
c2gtZWQyNTUxOQAAAEB1PXJN/stXI64WmRpNDAmTn3JNS/PGyP1ffyIy/6KMyPjpvWbNfU
7cNZVWlIniqdCz7CCidJSnnbLmPAf/8OwN
-----END SSH SIGNATURE-----
`,
};

/** Each kind has a namespace of its own, so that no signature can pass for one of the other. */
export interface Signed {
  namespace: "sealrun-approval" | "sealrun-decision";
  text: string;
}

const OF_ANOTHER = {
  "sealrun-approval": "it was made for another program or expiry, or the program has changed since",
  "sealrun-decision": "it was made for another program, run, call or input",
};

export function signedApproval(programDigest: string, expires = "never"): Signed {
  return {
    namespace: "sealrun-approval",
    text: `${PROGRAM_VERSION}\n${programDigest}\n${expires}\n`,
  };
}

export type Verdict = { fingerprint: string } | { fault: string };

/** Both paths must be absolute. */
export interface KeyFiles {
  approvers: string;
  revoked?: string | undefined;
}

/** Rejects if the fault is this machine's. The error then holds no text of the approval. */
export async function checkSignature(
  { by, signature }: Approval,
  { namespace, text: signed }: Signed,
  { approvers, revoked }: KeyFiles,
  signal?: AbortSignal,
): Promise<Verdict> {
  // Joined to its option, a principal cannot be read as another one.
  const args = ["verify", "-n", namespace, `-I${by}`, "-f", approvers];
  if (revoked) args.push("-r", revoked);
  const { fingerprint, complaint } = await runVerify(args, signed, [armourOf(signature)], signal);
  if (fingerprint) return { fingerprint };
  // ssh-keygen fails in the same way for a bad signature and for trouble of its own.
  await requireWorkingKeygen(revoked, signal);
  if (complaint.includes("incorrect signature")) return { fault: OF_ANOTHER[namespace] };
  return { fault: complaint || "its key is revoked, or is not listed for that name" };
}

/** The fingerprint of whichever key signed this program, listed or not. So it approves nothing. */
export async function signerOf(programDigest: string, { signature, expires }: Approval) {
  const { namespace, text: signed } = signedApproval(programDigest, expires);
  const args = ["check-novalidate", "-n", namespace];
  const { fingerprint } = await runVerify(args, signed, [armourOf(signature)]);
  if (!fingerprint) await requireWorkingKeygen();
  return fingerprint;
}

/** ssh-keygen takes no CRLF in the armour, which is not part of the signature. */
const armourOf = (signature: string) => `${signature.replaceAll("\r\n", "\n").trim()}\n`;

/** Rejects, with the cause, unless ssh-keygen can accept a good signature. */
export async function requireWorkingKeygen(revoked?: string, signal?: AbortSignal): Promise<void> {
  const probe = (...more: string[]) => {
    const args = ["verify", "-n", PROBE.namespace, "-Iprobe", "-f", "/dev/fd/4", ...more];
    return runVerify(args, PROBE.signed, [PROBE.signature, PROBE.signer], signal);
  };
  if (revoked && (await probe("-r", revoked)).fingerprint) return;
  const { fingerprint, complaint } = await probe();
  if (!fingerprint) throw new Error(`ssh-keygen cannot check signatures: ${complaint}`);
  if (!revoked) return;
  throw new Error(
    `ssh-keygen cannot read ${revoked}: it must be a KRL, or hold one public key on each line, with no name before it and no blank line that ends in CRLF`,
  );
}

/** `files` become descriptors 3 and up, and the first is the signature. */
async function runVerify(args: string[], signed: string, files: string[], signal?: AbortSignal) {
  using opened = new DisposableStack();
  const child = spawn("ssh-keygen", ["-Y", ...args, "-s", "/dev/fd/3"], {
    stdio: ["pipe", "pipe", "pipe", ...files.map((content) => namelessFile(content, opened))],
    signal: AbortSignal.any([AbortSignal.timeout(CHECK_MS), ...(signal ? [signal] : [])]),
    killSignal: "SIGKILL",
  });
  child.stdin?.on("error", () => {}).end(signed); // It may refuse before it reads.
  const [said, complaint, [status]] = await Promise.all([
    text(child.stdout ?? Readable.from([])),
    text(child.stderr ?? Readable.from([])),
    once(child, "close").catch(explainKeygenError),
  ]);
  if (status === null) throw new Error("ssh-keygen was stopped before it had answered");
  // The principal comes earlier in the line, so it cannot supply the fingerprint.
  const [, fingerprint] = (status === 0 && /^Good .* key (SHA256:\S+)\n$/s.exec(said)) || [];
  return { fingerprint, complaint: complaint.trim().replaceAll(/[\r\n]+/g, "; ") };
}

/**
 * Leaves nothing behind if the host is killed. Node's pipes are sockets, which Linux does not open
 * through /dev/fd. Whoever could write here could only offer another signature of the same text.
 */
function namelessFile(content: string, opened: DisposableStack): number {
  const path = join(tmpdir(), `sealrun-approval-${randomUUID()}`);
  const file = opened.adopt(openSync(path, "wx+", 0o600), closeSync);
  unlinkSync(path);
  try {
    if (writeSync(file, content, 0) < Buffer.byteLength(content)) throw new Error("it is full");
  } catch (error) {
    explainWriteError(error);
  }
  return file;
}

/** Node's message for a failed write names no file. */
function explainWriteError(cause: unknown): never {
  throw new Error(`cannot write in ${tmpdir()} (${messageOf(cause)})`, { cause });
}

function explainKeygenError(error: NodeJS.ErrnoException): never {
  if (error.code === "ABORT_ERR") throw new Error("ssh-keygen did not answer in time");
  const fix = error.code === "ENOENT" ? "; install OpenSSH's client" : "";
  throw new Error(`cannot run ssh-keygen (${messageOf(error)})${fix}`);
}

/** Like git, it passes the text in a file and leaves stdin to ssh-keygen, for a passphrase or PIN. */
export async function sign({ namespace, text: signed }: Signed, keyFile: string): Promise<string> {
  await using stack = new AsyncDisposableStack();
  const folder = await fs.mkdtemp(join(tmpdir(), "sealrun-approval-"));
  stack.defer(() => fs.rm(folder, { recursive: true }));
  const file = join(folder, "approval");
  await fs.writeFile(file, signed).catch(explainWriteError);
  const args = ["-q", "-Y", "sign", "-n", namespace, "-f", keyFile, file];
  const child = spawn("ssh-keygen", args, { stdio: ["inherit", "ignore", "inherit"] });
  const [status] = await once(child, "close").catch(explainKeygenError);
  if (status !== 0) throw new Error(`ssh-keygen could not sign with ${keyFile}`);
  return await fs.readFile(`${file}.sig`, "utf8");
}
