// What a host with approvers relies on, none of which a sandboxed command may be able to change.
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { findOnPath } from "./installation.js";
import type { WritableRoots } from "./writable-roots.js";

/** Returns the real path of the ssh-keygen that the host is to use, if it needs one. */
export function guardApprovers({ policy }: Settings, writable: WritableRoots): string | undefined {
  if (policy.approvers === undefined) return undefined;
  writable.requireOutside(policy.approvers, "the --approvers file");
  if (policy.revoked) writable.requireOutside(policy.revoked, "the --revoked file");
  const sshKeygen = findOnPath("ssh-keygen");
  if (sshKeygen) return writable.requireOutside(sshKeygen, "the ssh-keygen on PATH");
  throw new SealrunError(
    "invalid_settings",
    "--approvers needs ssh-keygen on PATH; install the OpenSSH client",
  );
}

/** The host would refuse each cell, and Codex would tell only the model. */
export function refuseUnapprovedCode(settings: Settings, advice: string): void {
  if (settings.policy.approvers === undefined || !settings.referenceOnly) return;
  throw new SealrunError(
    "invalid_settings",
    `with approvers, only approved programs run; ${advice}, or leave the approvers out`,
  );
}
