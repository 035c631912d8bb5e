import type { Category } from "./categories.js";

export type ErrorCode =
  | Exclude<Category, "completed">
  | "invalid_settings"
  | "closed"
  | "declined"
  | "already_observed"
  | "outcome_unknown";

/**
 * An operational failure. A cell that fails is a result, not an error. A plain `Error` in this source
 * is only a reason, such as "it is too long": whoever knows the subject catches it, and throws this.
 */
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
