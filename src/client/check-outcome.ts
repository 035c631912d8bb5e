// Turns the host's word on a cell into an outcome, or throws if it cannot be true.
import * as v from "valibot";
import {
  type Attestation,
  CATEGORIES,
  CONTRACT_VERSION,
  isRefusal,
} from "../contract/attestation.js";
import { type Ending, missingCell, type Mode, type Outcome } from "../contract/cell.js";
import { parseReference, Sha256 } from "../contract/reference.js";
import { integerBetween } from "../plumbing/schema.js";
import { ProtocolError } from "../protocol/json-text.js";
import type { WireOutcome } from "./wire.js";

const Count = integerBetween(0, Number.MAX_SAFE_INTEGER);
const AttestationSchema = v.strictObject({
  version: v.literal(CONTRACT_VERSION),
  category: v.picklist(CATEGORIES),
  parserInputBytes: Count,
  parserInputSha256: v.nullable(Sha256),
  durationMs: Count,
});

const NEEDS_A_PARSE = new Set(["syntax_error", "runtime_error", "completed"]);

export function checkOutcome(outcome: WireOutcome, mode: Mode, program = ""): Outcome {
  const { state, cellId, output } = outcome;
  const isAttested = mode === "reference" && (state === "completed" || state === "terminated");
  if (isAttested !== (outcome.attestation !== undefined)) {
    throw new ProtocolError(`the attestation is ${isAttested ? "missing" : "out of place"}`);
  }
  if (state === "missing") return missingCell(cellId);
  if (state === "yielded") return { state, cellId, output };
  const ending = isAttested ? attestedEnding(outcome, program) : rawEnding(outcome);
  return { state: "ended", cellId, output, ...ending };
}

/** Codex's protocols do not say why a raw cell failed. */
function rawEnding({ state, error }: WireOutcome): Ending {
  if (state === "terminated") return { category: "cancelled", error: "cancelled" };
  return error === undefined ? { category: "completed" } : { category: "runtime_error", error };
}

function attestedEnding(outcome: WireOutcome, reference: string): Ending {
  const result = v.safeParse(AttestationSchema, outcome.attestation);
  if (!result.success) throw new ProtocolError("the attestation is malformed");
  const attestation = result.output;
  const { category } = attestation;
  if (!fitsReference(attestation, reference)) {
    throw new ProtocolError("the attestation does not match the reference");
  }
  const error = category === "completed" ? undefined : category;
  if (error !== (outcome.state === "terminated" ? "cancelled" : outcome.error)) {
    throw new ProtocolError("the attestation contradicts the outcome");
  }
  return error === undefined ? { category, attestation } : { category, error, attestation };
}

function fitsReference(attestation: Attestation, reference: string): boolean {
  const { category, parserInputBytes, parserInputSha256 } = attestation;
  if (parserInputSha256 === null) return parserInputBytes === 0 && !NEEDS_A_PARSE.has(category);
  if (isRefusal(category)) return false;
  try {
    const { byteCount, sha256 } = parseReference(reference);
    return parserInputBytes === byteCount && parserInputSha256 === sha256;
  } catch {
    return false; // Nothing may be parsed for a malformed reference.
  }
}
