export const CONTRACT_VERSION = "authenticated-source-reference-v1";

/** The categories of steps 1 to 6, in order. No isolate, parser or tool was involved. */
export const REFUSALS = [
  "unavailable",
  "unsupported_version",
  "invalid_request",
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

/** What the parser was given, and how the run ended. */
export interface Attestation {
  version: typeof CONTRACT_VERSION;
  category: Category;
  /** 0 when the parser was given nothing. */
  parserInputBytes: number;
  /** `null` when the parser was given nothing. */
  parserInputSha256: string | null;
  durationMs: number;
}

export interface ParserInput {
  bytes: number;
  sha256: string;
}

export function isRefusal(category: string): boolean {
  return REFUSALS.some((refusal) => refusal === category);
}

export function attest(category: Category, durationMs: number, input?: ParserInput): Attestation {
  return {
    version: CONTRACT_VERSION,
    category,
    parserInputBytes: input?.bytes ?? 0,
    parserInputSha256: input?.sha256 ?? null,
    durationMs: Math.round(durationMs),
  };
}
