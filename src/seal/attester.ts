// The runtime's half of the proof, for one request. It lives outside the worker, so it holds the
// compile step's report even if the program kills that process.
//
// A program acts only by sending messages, on the same pipe as the report and after it. The runtime
// carries out none of them unless `isProven`. So if a faulty worker parses other bytes than the
// pinned ones, they reach no tool, output or store.
import type { Category } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import {
  attest,
  type Attestation,
  fitsReference,
  isPinnedInput,
  type ParserInput,
} from "./attestation.js";
import { parseReference, type SourceReference } from "./reference.js";

export class Attester {
  /** Exactly one of these two is set, by step 2 of the contract. */
  readonly reference: SourceReference | undefined;
  readonly refusal: Category | undefined;
  #reported: ParserInput | undefined;

  constructor(referenceText: string, sourceBytes: number) {
    try {
      this.reference = parseReference(referenceText, sourceBytes);
    } catch (error) {
      const isOtherVersion = error instanceof SealrunError && error.code === "unsupported_version";
      this.refusal = isOtherVersion ? "unsupported_version" : "invalid_request";
    }
  }

  get hasReport(): boolean {
    return this.#reported !== undefined;
  }

  get isProven(): boolean {
    return this.#reported !== undefined && isPinnedInput(this.#reported, this.reference);
  }

  /** Only the first report counts: the program had not begun when that one was sent. */
  report(input: ParserInput): void {
    this.#reported ??= input;
  }

  /** The size and digest are the report's. An ending that they contradict is a `host_failure`. */
  conclude(category: Category, durationMs: number): Attestation {
    const attestation = attest(category, durationMs, this.#reported);
    if (fitsReference(attestation, this.reference)) return attestation;
    return { ...attestation, category: "host_failure" };
  }
}
