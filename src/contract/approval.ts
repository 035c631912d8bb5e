// The form of a program's approvals. They say nothing about its bytes, and admission judges them.
import * as v from "valibot";

export interface Approval {
  by: string;
  expires?: string | undefined;
  signature: string;
}

export const MAX_APPROVALS = 16;

const Text = v.pipe(
  v.string("must be text"),
  v.check((text) => text.isWellFormed(), "must be well-formed Unicode"),
);

/** A name that a person reads: of an approver, a program or a tool. */
export const Label = v.pipe(
  Text,
  v.regex(/^\P{Cc}{1,256}$/u, "must be 1 to 256 characters, with no control character"),
);

/** `Date.parse` alone would take 30 February. */
export function isInstant(text: string): boolean {
  const [, day] =
    /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?Z$/.exec(text) ?? [];
  return day !== undefined && new Date(text).toJSON()?.startsWith(day);
}

export const ApprovalSchema = v.strictObject({
  by: Label,
  expires: v.optional(
    v.pipe(Text, v.check(isInstant, "must be a time in UTC, as in 2030-01-31T00:00:00Z")),
  ),
  signature: Text,
});

export const ApprovalsSchema = v.pipe(
  v.array(ApprovalSchema, "must be a list"),
  v.maxLength(MAX_APPROVALS, `must hold at most ${MAX_APPROVALS} approvals`),
);
