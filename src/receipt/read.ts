// Reads a receipt that someone else made. Objects are open, so that a later release can say more.
import * as v from "valibot";
import { CATEGORIES } from "../contract/categories.js";
import { describeIssue } from "../plumbing/schema.js";
import { Sha256 } from "../seal/pinned-file.js";
import type { Receipt } from "../session/backend.js";
import { PAYLOAD_TYPE } from "./keys.js";
import { PREDICATE_TYPE, RECEIPT_VERSION, STATEMENT_TYPE } from "./statement.js";

/** Node's decoder skips what it does not know, so two texts could pass for one. */
const Base64 = v.pipe(
  v.string(),
  v.check((text) => Buffer.from(text, "base64").toString("base64") === text, "must be base64"),
);

/** Each costs a verification. sealrun itself makes one. */
const MAX_SIGNATURES = 16;

const EnvelopeSchema = v.object({
  payloadType: v.literal(PAYLOAD_TYPE),
  payload: Base64,
  signatures: v.pipe(
    v.array(v.object({ keyid: v.optional(v.string(), ""), sig: Base64 })),
    v.nonEmpty("must not be empty"),
    v.maxLength(MAX_SIGNATURES, `must hold at most ${MAX_SIGNATURES}`),
  ),
});

const StatementSchema = v.looseObject({
  _type: v.literal(STATEMENT_TYPE),
  subject: v.array(v.looseObject({ name: v.string(), digest: v.looseObject({ sha256: Sha256 }) })),
  predicateType: v.literal(PREDICATE_TYPE),
  predicate: v.looseObject({
    version: v.literal(RECEIPT_VERSION),
    runId: v.string(),
    time: v.string(),
    nonce: v.nullable(v.string()),
    attestation: v.looseObject({ version: v.string(), category: v.picklist(CATEGORIES) }),
    inputSha256: v.nullable(Sha256),
    storeSha256: Sha256,
    outputSha256: Sha256,
    journalSha256: v.nullable(Sha256),
  }),
});

function check<Output>(schema: v.GenericSchema<unknown, Output>, value: unknown): Output {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  throw new Error(describeIssue(result.issues));
}

export function readEnvelope(value: unknown): Receipt {
  return check(EnvelopeSchema, value);
}

/** This does not check the signature. */
export function readStatement({ payload }: Receipt): v.InferOutput<typeof StatementSchema> {
  return check(StatementSchema, JSON.parse(Buffer.from(payload, "base64").toString()));
}
