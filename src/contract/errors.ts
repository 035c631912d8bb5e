import type { Category } from "./categories.js";

export type ErrorCode =
  | Exclude<Category, "completed">
  | "invalid_settings"
  | "closed"
  | "already_observed"
  | "outcome_unknown";

/** An operational failure. A cell that fails is a result, not an error. */
export class SealrunError extends Error {
  override readonly name = "SealrunError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Never throws, whatever a user's code threw. */
export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    return "an error that has no text";
  }
}
