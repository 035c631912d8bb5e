// Whether the target's bubblewrap works, and what its operator can do if it does not.
import { messageOf } from "../contract/errors.js";
import type { Facts } from "./facts.js";
import { confine, type Policy } from "./sandbox.js";
import type { Shell } from "./shell.js";

const READ_ONLY: Policy = { hasNetwork: false, entries: [{ path: "/", isWritable: false }] };

/** By the words of bubblewrap's complaint. */
function fixFor(complaint: string, bwrap: string): string {
  // Linux mounts no new /proc where parts of the old one are covered.
  if (/mount proc on/.test(complaint)) {
    return (
      "The target seems to be a container that hides parts of /proc. Start it with " +
      "--security-opt systempaths=unconfined (Docker) or --security-opt unmask=ALL (Podman)"
    );
  }
  // AppArmor lets the namespace be made, and then denies every capability in it.
  if (/setting up uid map: Permission denied|Failed RTM_NEWADDR/.test(complaint)) {
    return (
      "AppArmor seems to restrict user namespaces there, as Ubuntu does from 24.04. As root, write " +
      `"abi <abi/4.0>, profile bwrap ${bwrap} flags=(unconfined) { userns, }" to ` +
      '/etc/apparmor.d/bwrap and run "apparmor_parser -r /etc/apparmor.d/bwrap"'
    );
  }
  if (/(create (a )?|Creating )new namespace/.test(complaint)) {
    return (
      "Let the login make user namespaces: check the sysctls user.max_user_namespaces and " +
      "kernel.unprivileged_userns_clone, and in a container its seccomp profile"
    );
  }
  return "Install a working bubblewrap on the target";
}

export async function findSandboxFault(shell: Shell, facts: Facts): Promise<string | undefined> {
  try {
    await shell.run(confine(":", READ_ONLY, facts, ""));
    return undefined;
  } catch (error) {
    const complaint = messageOf(error);
    return (
      `Codex's sandbox cannot be enforced (${complaint}). ${fixFor(complaint, facts.bwrap)}. ` +
      "To work with no sandbox, say --sandbox danger-full-access"
    );
  }
}
