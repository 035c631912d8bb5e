/** The categories of steps 1 to 6, in order. Nothing was parsed, and no tool was called. */
export const REFUSALS = [
  "unavailable",
  "unsupported_version",
  "invalid_request",
  "approval_refused",
  "input_refused",
  "path_refused",
  "policy_refused",
  "identity_mismatch",
  "size_mismatch",
  "source_changed",
  "digest_mismatch",
  "invalid_encoding",
] as const;

export const CATEGORIES = [
  ...REFUSALS,
  "syntax_error",
  "runtime_error",
  "completed",
  "timed_out",
  "cancelled",
  "limit_exceeded",
  "host_failure",
] as const;

/** How a cell ended. */
export type Category = (typeof CATEGORIES)[number];

export function isRefusal(category: string): boolean {
  return REFUSALS.some((refusal) => refusal === category);
}
