import { messageOf, SealrunError } from "../contract/errors.js";

/** For what the operator has to change before Codex can start. */
export function unusable(message: string, cause?: unknown): SealrunError {
  if (cause === undefined) return new SealrunError("invalid_settings", message);
  return new SealrunError("invalid_settings", `${message} (${messageOf(cause)})`, { cause });
}

/** For a Codex that failed before the program could start. */
export function unavailable(message: string, cause: unknown): SealrunError {
  return new SealrunError("unavailable", `${message}: ${messageOf(cause)}`, { cause });
}
