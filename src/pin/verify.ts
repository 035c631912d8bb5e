// A reference's approvals as a host would count them, in words for the operator.
import { ApprovalChecker } from "../admission/approvals.js";
import type { Approver } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import type { Policy } from "../seal/authenticate.js";
import { isProgram, type Reference } from "../seal/reference.js";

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
  const { isApproved, approvers, faults, cause, shortfall } = await checker.review(reference);
  if (isApproved) return { approvers, faults };
  const message = shortfall ?? `approvals cannot be checked: ${cause}`;
  return { approvers, faults, refusal: new SealrunError("approval_refused", message) };
}
