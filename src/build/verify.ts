// Checks a reference as a run would, and also against its TypeScript, which no run reads.
import { referenceText } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { openRoot, type VerifyOptions } from "../pin/pin.js";
import type { SourceRoot } from "../pin/source-root.js";
import { reviewApprovals } from "../pin/verify.js";
import {
  isProgram,
  parseReference,
  type Reference,
  type SourceReference,
} from "../seal/reference.js";

/**
 * Authenticates a reference, or its JSON text, without running it, and returns it as parsed. If the
 * policy has `approvers`, the approvals are checked first. A program's built files must fit the
 * TypeScript beside them.
 * Rejects with a `SealrunError` whose code is the refusal's category.
 */
export async function verify<Kind extends Reference = SourceReference>(
  reference: Kind | string,
  options: VerifyOptions,
): Promise<Kind> {
  using root = openRoot(options);
  const { policy, limits } = root.settings;
  const parsed = parseReference(referenceText(reference), limits.sourceBytes);
  const { refusal, faults = [] } = (await reviewApprovals(parsed, policy)) ?? {};
  if (refusal) throw new SealrunError(refusal.code, [refusal.message, ...faults].join("; "));
  for (const fault of await contentFaults(parsed, root)) throw fault;
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the caller knows what its text is
  return parsed as Kind;
}

export async function contentFaults(reference: Reference, root: SourceRoot) {
  const faults = await Array.fromAsync(root.faultsOf(reference));
  if (faults.length > 0 || !isProgram(reference)) return faults;
  // It loads a parser, which most applications never need.
  const { driftFaults } = await import("./drift.js");
  return [...driftFaults(reference, root.settings.root, root.settings.limits.sourceBytes)];
}
