// What the settings do for a reference's run. Its journal keeps that, so that no forgotten flag can
// finish the run with less.
import * as v from "valibot";
import type { Settings } from "../config/settings.js";

const isSet = v.optional(v.literal(true));

export const SafeguardsSchema = v.object({
  /** Present with approvers. */
  approvalsNeeded: v.optional(v.number()),
  deciders: isSet,
  revoked: isSet,
  evidence: isSet,
});

export type Safeguards = v.InferOutput<typeof SafeguardsSchema>;

export function safeguardsOf({ policy, host }: Settings): Safeguards {
  const { approvers, approvalsNeeded = 1, deciders, revoked } = policy;
  return {
    ...(approvers !== undefined && { approvalsNeeded }),
    ...(deciders !== undefined && { deciders: true }),
    ...(revoked !== undefined && { revoked: true }),
    ...(host.evidence !== undefined && { evidence: true }),
  };
}

/** Whether only a listed key can decide a call. Otherwise a library's `approve` does. */
export const hasDecidingKeys = ({ approvalsNeeded, deciders }: Safeguards = {}): boolean =>
  deciders ?? approvalsNeeded !== undefined;

/** What the run had and now lacks, as a sentence for the operator. */
export function findDroppedSafeguards(had: Safeguards = {}, has: Safeguards = {}) {
  const { approvalsNeeded: count = 0 } = had;
  const approvers = count > 1 ? `"approvers" with ${count} approvals needed` : '"approvers"';
  const dropped = [
    ...(count > (has.approvalsNeeded ?? 0) ? [approvers] : []),
    ...(["deciders", "revoked", "evidence"] as const).flatMap((name) =>
      had[name] && !has[name] ? `"${name}"` : [],
    ),
  ];
  return dropped.length > 0
    ? `its run had ${dropped.join(" and ")}, which a resume needs too`
    : undefined;
}
