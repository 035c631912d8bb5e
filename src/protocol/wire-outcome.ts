// What both protocols say of a cell.
import type { Outcome, OutputItem } from "../backend/backend.js";

/** An outcome as a host gives it. A client has yet to check it against the request. */
export interface WireOutcome {
  state: "yielded" | "terminated" | "completed" | "missing";
  cellId: string;
  output: OutputItem[];
  error?: string | undefined;
  attestation?: unknown;
  /** More on a `runCode` cell, or on one that has a journal. Codex's own messages have no place for them. */
  ending?: unknown;
  /** These two are only for a client that asked. */
  receipt?: unknown;
  salts?: unknown;
}

export function toWireOutcome(outcome: Outcome, isCode: boolean): WireOutcome {
  const { cellId, output } = outcome;
  if (outcome.state === "yielded") return { state: "yielded", cellId, output };
  if (outcome.state !== "ended") {
    return { state: "missing", cellId, output, error: `exec cell ${cellId} not found` };
  }
  const { category, error, attestation, usage, rejection, store, paused, declined } = outcome;
  // A host that withholds the attestation, as from Codex, withholds its signed form too.
  const signed = attestation && { receipt: outcome.receipt, salts: outcome.salts };
  const state = category === "cancelled" ? "terminated" : "completed";
  const more = { category, usage, rejection, store, paused, declined };
  const ending = isCode || rejection || paused || declined ? more : undefined;
  return { state, cellId, output, error, attestation, ending, ...signed };
}
