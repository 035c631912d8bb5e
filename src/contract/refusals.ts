// Codex's protocols give a refusal no code, so its words are part of the wire format. The host
// writes them from this table, and the client finds the code by it.
import { type ErrorCode, SealrunError } from "./errors.js";

const REFUSALS = {
  "already has an active observer": "already_observed",
  "has too many": "limit_exceeded",
  "keeps no journals": "unavailable",
  "runs references only": "unavailable",
} as const satisfies Record<string, ErrorCode>;

export const SHUTTING_DOWN = "the host is shutting down";

export function wireRefusal(subject: string, words: keyof typeof REFUSALS, what?: string) {
  return new SealrunError(REFUSALS[words], `${subject} ${words}${what ? ` ${what}` : ""}`);
}

export function codeOfRefusal(message: string): ErrorCode | undefined {
  return Object.entries(REFUSALS).find(([words]) => message.includes(` ${words}`))?.[1];
}
