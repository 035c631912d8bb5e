// What a receipt says: an in-toto Statement v1. docs/receipts.md describes it, and
// schema/receipt.schema.json is its twin.
import * as v from "valibot";
import { referenceDigest } from "../backend/reference-digest.js";
import { CATEGORIES } from "../contract/categories.js";
import { Sha256 } from "../seal/pinned-file.js";
import { filesOf, type Reference, referenceIn } from "../seal/reference.js";

const STATEMENT_TYPE = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE = "urn:sealrun:run:v1";
export const RECEIPT_VERSION = "sealrun-receipt-v2";

/** The fields that sealrun reads back. Objects are open, so that a later release can say more. */
export const StatementSchema = v.looseObject({
  _type: v.literal(STATEMENT_TYPE),
  subject: v.array(v.looseObject({ name: v.string(), digest: v.looseObject({ sha256: Sha256 }) })),
  predicateType: v.literal(PREDICATE_TYPE),
  predicate: v.looseObject({
    version: v.picklist(["sealrun-receipt-v1", RECEIPT_VERSION]),
    runId: v.string(),
    time: v.string(),
    nonce: v.nullable(v.string()),
    attestation: v.looseObject({ version: v.string(), category: v.picklist(CATEGORIES) }),
    effects: v.nullish(v.string()),
    inputSha256: v.nullable(Sha256),
    storeSha256: Sha256,
    outputSha256: Sha256,
    journalSha256: v.nullable(Sha256),
  }),
});

export type Statement = v.InferOutput<typeof StatementSchema>;
type Predicate = Statement["predicate"];

/**
 * Files are subjects only of a run that completed with nothing half done, because cosign says
 * "Verified OK" without reading the predicate. `reference` is what the request's `text` parses to.
 */
export function subjectsOf(
  text: string,
  { attestation, effects }: Pick<Predicate, "attestation" | "effects">,
  reference = referenceIn(text),
) {
  const isWhole = attestation.category === "completed" && !effects;
  const files = reference && isWhole ? filesOf(reference) : [];
  return [
    { name: "reference", digest: { sha256: referenceDigest(text, reference) } },
    ...files.map((file, index) => ({ name: `file-${index}`, digest: { sha256: file.sha256 } })),
  ];
}

export function statementOf(text: string, predicate: Predicate, reference?: Reference): Statement {
  const subject = subjectsOf(text, predicate, reference);
  return { _type: STATEMENT_TYPE, subject, predicateType: PREDICATE_TYPE, predicate };
}
