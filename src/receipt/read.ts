// Reads a receipt that someone else made.
import * as v from "valibot";
import type { Receipt } from "../backend/backend.js";
import { describeIssue } from "../plumbing/schema.js";
import { PAYLOAD_TYPE, payloadOf } from "./keys.js";
import { StatementSchema } from "./statement.js";

/** Either alphabet, padded or not. Node's decoder alone would skip what it does not know. */
function isBase64(text: string): boolean {
  const bytes = Buffer.from(text, "base64");
  const padded = bytes.toString("base64");
  const urlSafe = bytes.toString("base64url").padEnd(padded.length, "=");
  return [padded, urlSafe].some((form) => text === form || text === form.replace(/=+$/, ""));
}

const Base64 = v.pipe(v.string(), v.check(isBase64, "must be base64"));
const Salt = v.pipe(v.string(), v.regex(/^[0-9a-f]{32}$/, "must be a salt"));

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

function readerOf<Output>(schema: v.GenericSchema<unknown, Output>) {
  return (value: unknown): Output => {
    const result = v.safeParse(schema, value, { abortEarly: true });
    if (result.success) return result.output;
    throw new Error(describeIssue(result.issues));
  };
}

export const readEnvelope = readerOf<Receipt>(EnvelopeSchema);
export const readSalts = readerOf(
  v.object({ input: Salt, store: Salt, output: Salt, target: Salt }),
);
/** This does not check the signature. */
export const readStatement = (receipt: Receipt) => readerOf(StatementSchema)(payloadOf(receipt));
