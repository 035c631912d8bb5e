// Codex's protocols give a refusal no code, so its words are part of the wire format.
import type { ErrorCode } from "../contract/errors.js";

/** The peer broke the protocol. The message never quotes what the peer sent. */
export class ProtocolError extends Error {}

/** The words that mark a host's refusal, and the code that they stand for. */
const REFUSALS: [RegExp, ErrorCode][] = [
  [/already has an active observer$/, "already_observed"],
  [/ has too many /, "limit_exceeded"],
  [/runs references only$/, "unavailable"],
];

export function codeOfRefusal(message: string): ErrorCode | undefined {
  return REFUSALS.find(([words]) => words.test(message))?.[1];
}
