import type { Category } from "./attestation.js";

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

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
