import type { Reference } from "../seal/reference.js";

/** Text stays as it is, so that the strict parser sees every repeated key. */
export function referenceText(reference: Reference | string): string {
  return typeof reference === "string" ? reference : (JSON.stringify(reference) ?? "");
}
