// Checks a reference without running it, by the very route that a run takes, and explains a refusal.
import { ApprovalChecker } from "../admission/approvals.js";
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { authenticate, type Policy } from "../seal/authenticate.js";
import {
  filesOf,
  isProgram,
  parseReference,
  type Reference,
  referenceText,
  type SourceReference,
} from "../seal/reference.js";
import { Root } from "../seal/root.js";
import type { Approver } from "../session/backend.js";
import { explain, PROGRAM_FIXES } from "./explain.js";
import { settingsWithRoot, type VerifyOptions } from "./pin.js";

/**
 * Authenticates a reference, or its JSON text, without running it, and returns it as parsed. If the
 * policy has `approvers`, the approvals are checked first.
 * Rejects with a `SealrunError` whose code is the refusal's category.
 */
export async function verify<Kind extends Reference = SourceReference>(
  reference: Kind | string,
  options: VerifyOptions,
): Promise<Kind> {
  const settings = settingsWithRoot(options);
  using root = new Root(settings.root);
  const parsed = parseReference(referenceText(reference), settings.limits.sourceBytes);
  const { refusal, faults = [] } = (await reviewApprovals(parsed, settings.policy)) ?? {};
  if (refusal) throw new SealrunError(refusal.code, [refusal.message, ...faults].join("; "));
  for await (const fault of fileFaults(parsed, root, settings)) throw fault;
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the caller knows what its text is
  return parsed as Kind;
}

export async function* fileFaults(
  reference: Reference,
  root: Root,
  settings: Settings & { root: string },
): AsyncGenerator<SealrunError> {
  const { policy, limits } = settings;
  const rules = { root: root.descriptor, policy, sourceBytes: limits.sourceBytes };
  const fixes = isProgram(reference) ? PROGRAM_FIXES : undefined;
  for (const file of filesOf(reference)) {
    const result = await authenticate(file, rules);
    if ("check" in result) {
      yield new SealrunError(result.category, explain(result, file, settings, fixes));
    } else result[Symbol.dispose]();
  }
}

/** Undefined if the policy has no approvers. An approval can be at fault while enough others count. */
export async function reviewApprovals(
  reference: Reference,
  { approvers: approversFile, revoked, approvalsNeeded = 1 }: Policy,
): Promise<{ approvers: Approver[]; faults: string[]; refusal?: SealrunError } | undefined> {
  if (approversFile === undefined) return undefined;
  if (!isProgram(reference)) {
    const message = `a source reference carries no approvals, so a host with approvers refuses it; make a program with "sealrun build"`;
    return { approvers: [], faults: [], refusal: new SealrunError("policy_refused", message) };
  }
  const checker = new ApprovalChecker({ approvers: approversFile, revoked, approvalsNeeded });
  const { isApproved, approvers, faults, cause } = await checker.review(reference);
  if (isApproved) return { approvers, faults };
  const message = cause
    ? `approvals cannot be checked: ${cause}`
    : `it has ${approvers.length} of the ${approvalsNeeded} valid approvals that it needs`;
  return { approvers, faults, refusal: new SealrunError("approval_refused", message) };
}
