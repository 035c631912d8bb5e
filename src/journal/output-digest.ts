import type { OutputItem } from "../backend/backend.js";
import { canonicalJson } from "../plumbing/digest.js";

/** The SHA-256 of a run's output, as the canonical JSON of the list of its items. */
export class OutputDigest {
  items = 0;
  readonly #hash = process.getBuiltinModule("node:crypto").createHash("sha256");

  constructor(prefix = "") {
    this.#hash.update(`${prefix}[`);
  }

  add(item: OutputItem): void {
    this.#hash.update(`${this.items++ > 0 ? "," : ""}${canonicalJson(item)}`);
  }

  get sha256(): string {
    return this.#hash.copy().update("]").digest("hex");
  }
}
