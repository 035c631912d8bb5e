import { sha256 } from "../plumbing/digest.js";
import { isRecord } from "../plumbing/schema.js";
import type { Predicate } from "./statement.js";

/** The digests of what a run can `load()`: its input, and every other entry as one object. */
export function storeDigests({
  input,
  ...others
}: Record<string, unknown>): Pick<Predicate, "inputSha256" | "storeSha256"> {
  return {
    inputSha256: input === undefined ? null : canonicalSha256(input),
    storeSha256: canonicalSha256(others),
  };
}

/** Of what `canonicalJson` gives, but with no recursion: a program chooses how deep a value is. */
function canonicalSha256(root: unknown): string {
  let text = "";
  const pending: [before: string, value?: unknown][] = [["", root]];
  for (let next; (next = pending.pop());) {
    const [before, value] = next;
    text += before;
    if (Array.isArray(value)) {
      text += "[";
      pending.push(["]"]);
      for (let at = value.length; at-- > 0;) pending.push([at > 0 ? "," : "", value[at]]);
    } else if (isRecord(value)) {
      text += "{";
      pending.push(["}"]);
      for (const [at, key] of [...Object.keys(value).toSorted().entries()].toReversed()) {
        pending.push([`${at > 0 ? "," : ""}${JSON.stringify(key)}:`, value[key]]);
      }
    } else if (value !== undefined) text += JSON.stringify(value);
  }
  return sha256(text);
}
