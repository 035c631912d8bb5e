// What a receipt says: an in-toto Statement v1. docs/receipts.md describes it, and
// schema/receipt.schema.json is its twin.
import type { CellLimits } from "../contract/limits.js";
import { canonicalJson, sha256 } from "../plumbing/digest.js";
import type { Attestation } from "../seal/attestation.js";
import { programDigest } from "../seal/program.js";
import { filesOf, isProgram, type Reference, referenceIn } from "../seal/reference.js";
import type { Approver } from "../session/backend.js";

export const STATEMENT_TYPE = "https://in-toto.io/Statement/v1";
export const PREDICATE_TYPE = "urn:sealrun:run:v1";
export const RECEIPT_VERSION = "sealrun-receipt-v1";

export interface Subject {
  name: string;
  digest: { sha256: string };
}

export interface Predicate {
  version: typeof RECEIPT_VERSION;
  runId: string;
  /** When the run ended. */
  time: string;
  nonce: string | null;
  attestation: Attestation;
  approvers: Approver[];
  /** `null` for a request that was refused before it had a session. */
  grants: { tools: string[]; limits: Partial<CellLimits>; eval: boolean; globals: string } | null;
  inputSha256: string | null;
  storeSha256: string;
  outputSha256: string;
  journalSha256: string | null;
  isResumed: boolean;
  sealrunVersion: string;
  nodeVersion: string;
  codex?: { version: string; sandbox: string; targetSha256: string | null };
}

export interface Statement {
  _type: typeof STATEMENT_TYPE;
  subject: Subject[];
  predicateType: typeof PREDICATE_TYPE;
  predicate: Predicate;
}

/**
 * Files are subjects only of a run that completed, because cosign says "Verified OK" without reading
 * the predicate. `text` is the request's, and `reference` is what it parses to.
 */
export function subjectsOf(
  text: string,
  { category }: Pick<Attestation, "category">,
  reference = referenceIn(text),
): Subject[] {
  const files = reference && category === "completed" ? filesOf(reference) : [];
  return [
    { name: "reference", digest: { sha256: referenceDigest(text, reference) } },
    ...files.map((file, index) => ({ name: `file-${index}`, digest: { sha256: file.sha256 } })),
  ];
}

/** Malformed text is wrapped. Otherwise a client could send a file's source, and make it a subject. */
function referenceDigest(text: string, reference: Reference | undefined): string {
  if (isProgram(reference)) return programDigest(reference);
  return sha256(canonicalJson(reference ?? { malformed: text }));
}

export function statementOf(subject: Subject[], predicate: Predicate): Statement {
  return { _type: STATEMENT_TYPE, subject, predicateType: PREDICATE_TYPE, predicate };
}
