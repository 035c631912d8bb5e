// The sandbox that a program's grant gets it under `codex run`.
import { mayShowInputs } from "../../plumbing/terminal.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import type { Prompt } from "../driver/prompts.js";
import { MODES, narrower, type SandboxMode } from "./permissions.js";

/** Undefined for a reference that takes the operator's mode and approvals. */
export function grantedSandbox(referenceText: string): SandboxMode | undefined {
  const reference = referenceIn(referenceText);
  if (!isProgram(reference)) return undefined;
  const { sandbox = "read-only" } = reference.grants;
  return sandbox === "any" ? undefined : sandbox;
}

/** Why Codex, having chosen a sandbox of this type, would not hold a program to its grant. */
export function findSandboxFault(
  granted: SandboxMode,
  allowed: SandboxMode,
  chosenType: string,
  targetFault: string | undefined,
): string | undefined {
  const need = `the program needs the ${granted} sandbox`;
  if (narrower(allowed, granted) !== granted) {
    return `${need}, and --sandbox allows only ${allowed}`;
  }
  if (MODES.get(chosenType) !== granted) {
    return `${need}, and Codex's managed settings impose ${MODES.get(chosenType) ?? chosenType}`;
  }
  if (targetFault === undefined || granted === "danger-full-access") return undefined;
  return `${need}, which takes a working bubblewrap on the target`;
}

export function declineLeaving(granted: SandboxMode, warn: (message: string) => void): Prompt {
  return (question, details) => {
    const shown = mayShowInputs() ? `: ${JSON.stringify(details)}` : "";
    warn(
      `declined to ${question}, since that could leave the program's ${granted} sandbox${shown}`,
    );
    return Promise.resolve(false);
  };
}
