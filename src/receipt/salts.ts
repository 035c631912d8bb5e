// Each value has a salt of its own, so that disclosing one leaves the others hidden.
import type { Salts } from "../backend/backend.js";
import { canonicalJson, sha256 } from "../plumbing/digest.js";

const salt = () => Buffer.from(crypto.getRandomValues(new Uint8Array(16))).toString("hex");

export function makeSalts(): Salts {
  return { input: salt(), store: salt(), output: salt(), target: salt() };
}

/** Canonical JSON has no newline, so no part of a value can pass for part of its salt. */
export const prefixOf = (own: string) => `${own}\n`;

export const saltedDigest = (own: string, value: unknown) =>
  sha256(prefixOf(own) + canonicalJson(value));

/** The digests of what a run can `load()`: its input, and every other entry as one object. */
export function storeDigests(salts: Salts, { input, ...others }: Record<string, unknown>) {
  return {
    inputSha256: input === undefined ? null : saltedDigest(salts.input, input),
    storeSha256: saltedDigest(salts.store, others),
  };
}
