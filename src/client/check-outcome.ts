// Turns the host's word on a cell into an outcome, or throws if it cannot be true.
import * as v from "valibot";
import { type Ending, missingCell, type Outcome, type SessionEnding } from "../backend/backend.js";
import { CATEGORIES } from "../contract/categories.js";
import { definedIn, integerBetween } from "../plumbing/schema.js";
import { ProtocolError } from "../protocol/errors.js";
import { RejectionSchema } from "../protocol/questions.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import { fitsReference } from "../seal/attestation.js";
import { Sha256 } from "../seal/pinned-file.js";
import { referenceIn, VERSIONS } from "../seal/reference.js";
import type { CellKind } from "./remote-cell.js";

const Count = integerBetween(0, Number.MAX_SAFE_INTEGER);
const AttestationSchema = v.strictObject({
  version: v.picklist(VERSIONS),
  category: v.picklist(CATEGORIES),
  parserInputBytes: Count,
  parserInputSha256: v.nullable(Sha256),
  durationMs: Count,
});

const Amount = v.pipe(v.number(), v.minValue(0));
/** Open, so that a later host can say more. */
const EndingSchema = v.object({
  category: v.picklist(CATEGORIES),
  usage: v.exactOptional(
    v.object({ cpuMs: Amount, wallMs: Amount, queueMs: Amount, peakHeapBytes: Amount }),
  ),
  rejection: v.exactOptional(RejectionSchema),
  paused: v.exactOptional(
    v.array(
      v.object({
        callId: Count,
        name: v.string(),
        input: v.optional(v.unknown(), () => undefined),
      }),
    ),
  ),
  declined: v.exactOptional(v.array(v.string())),
  store: v.exactOptional(v.array(v.tuple([v.string(), v.string()]))),
});

const NO_MORE: Partial<SessionEnding> = {};

export function checkOutcome(outcome: WireOutcome, kind: CellKind, text = ""): Outcome {
  const { state, cellId, output } = outcome;
  const isAttested = kind === "reference" && (state === "completed" || state === "terminated");
  if (isAttested !== (outcome.attestation !== undefined)) {
    throw new ProtocolError(`the attestation is ${isAttested ? "missing" : "out of place"}`);
  }
  if (state === "missing") return missingCell(cellId);
  if (state === "yielded") return { state, cellId, output };
  const endingOf = { raw: rawEnding, code: codeEnding, reference: attestedEnding }[kind];
  return { state: "ended", cellId, output, ...endingOf(outcome, text) };
}

/** Codex's protocols do not say why a raw cell failed. */
function rawEnding({ state, error }: WireOutcome): Ending {
  if (state === "terminated") return { category: "cancelled", error: "cancelled" };
  return error === undefined ? { category: "completed" } : { category: "runtime_error", error };
}

function readEnding({ ending }: WireOutcome) {
  const result = v.safeParse(EndingSchema, ending);
  if (result.success) return result.output;
  throw new ProtocolError("the ending is missing or malformed");
}

function codeEnding(outcome: WireOutcome): SessionEnding {
  const ending = readEnding(outcome);
  const { category } = ending;
  const told = rawEnding(outcome);
  const isFailure = category !== "completed" && category !== "cancelled";
  if (told.category !== (isFailure ? "runtime_error" : category)) {
    throw new ProtocolError("the ending contradicts the outcome");
  }
  return { ...told, ...ending };
}

function attestedEnding(outcome: WireOutcome, reference: string): SessionEnding {
  const result = v.safeParse(AttestationSchema, outcome.attestation);
  if (!result.success) throw new ProtocolError("the attestation is malformed");
  const attestation = result.output;
  const { category } = attestation;
  if (!fitsReference(attestation, referenceIn(reference))) {
    throw new ProtocolError("the attestation does not match the reference");
  }
  const error = category === "completed" ? undefined : category;
  if (error !== (outcome.state === "terminated" ? "cancelled" : outcome.error)) {
    throw new ProtocolError("the attestation contradicts the outcome");
  }
  const { rejection, paused, declined } =
    outcome.ending === undefined ? NO_MORE : readEnding(outcome);
  return { category, attestation, ...definedIn({ error, rejection, paused, declined }) };
}
