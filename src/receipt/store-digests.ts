import { canonicalJson, sha256 } from "../plumbing/digest.js";
import type { Predicate } from "./statement.js";

/** The digests of what a run can `load()`: its input, and every other entry as one object. */
export function storeDigests({
  input,
  ...others
}: Record<string, unknown>): Pick<Predicate, "inputSha256" | "storeSha256"> {
  return {
    inputSha256: input === undefined ? null : sha256(canonicalJson(input)),
    storeSha256: sha256(canonicalJson(others)),
  };
}
