import { canonicalJson, sha256 } from "../plumbing/digest.js";
import { programDigest } from "../seal/program.js";
import { isProgram, referenceIn } from "../seal/reference.js";

/**
 * What receipts and decisions name a reference by. Malformed text is wrapped. Otherwise a client could
 * send a file's source, and make it a receipt's subject.
 */
export function referenceDigest(text: string, reference = referenceIn(text)): string {
  if (isProgram(reference)) return programDigest(reference);
  return sha256(canonicalJson(reference ?? { malformed: text }));
}
