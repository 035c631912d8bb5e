// The runtime's half of the proof, for one request. It lives outside the worker, so it holds the
// compile step's reports, one for each file, even if the program kills that process.
//
// A program acts only by sending messages, on the same socket as the reports and after them. The runtime
// carries out only those that `screen` lets through. So if a faulty worker parses other bytes than the
// pinned ones, they reach no tool, output or store.
import type { Category } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import { FromWorker } from "../contract/from-worker.js";
import { attest, type Attestation, fitsReference, type ParserInput } from "./attestation.js";
import { filesOf, parseReference, type Reference, type Version, versionOf } from "./reference.js";

/** All that a worker may say before its parser's input is proven. None has an effect. */
const BEFORE_PROOF = new Set<number>([
  FromWorker.claimed,
  FromWorker.usage,
  FromWorker.ended,
  FromWorker.exceeded,
  FromWorker.outOfMemory,
  FromWorker.released,
]);

export class Attester {
  /** Exactly one of these two is set, by step 2 of the contract. */
  readonly reference: Reference | undefined;
  readonly refusal: Category | undefined;
  readonly #version: Version;
  readonly #pinned: ParserInput[];
  readonly #reported: ParserInput[] = [];
  #isContradicted = false;

  constructor(referenceText: string, sourceBytes: number) {
    try {
      this.reference = parseReference(referenceText, sourceBytes);
    } catch (error) {
      const isOtherVersion = error instanceof SealrunError && error.code === "unsupported_version";
      this.refusal = isOtherVersion ? "unsupported_version" : "invalid_request";
    }
    this.#version = this.reference?.version ?? versionOf(referenceText);
    this.#pinned = this.reference ? filesOf(this.reference) : [];
  }

  get awaitsReport(): boolean {
    return this.#reported.length < this.#pinned.length;
  }

  get isProven(): boolean {
    return this.reference !== undefined && !this.awaitsReport && !this.#isContradicted;
  }

  /** Takes every message of the cell, in order. False means that the worker is not to be trusted. */
  screen({ kind, number, text }: { kind: number; number: number; text: string }): boolean {
    if (kind !== FromWorker.parsing) return this.isProven || BEFORE_PROOF.has(kind);
    this.report({ byteCount: number, sha256: text });
    return !this.#isContradicted;
  }

  /** Only the first report for each file counts: the program had not begun when those were sent. */
  report(input: ParserInput): void {
    const pinned = this.#pinned[this.#reported.length];
    if (!pinned) return;
    this.#reported.push(input);
    this.#isContradicted ||= input.byteCount !== pinned.byteCount || input.sha256 !== pinned.sha256;
  }

  /** The size and digest are the reports'. An ending that they contradict is a `host_failure`. */
  conclude(category: Category, durationMs: number): Attestation {
    const attestation = attest(this.#version, category, durationMs, this.#reported);
    if (fitsReference(attestation, this.reference)) return attestation;
    return { ...attestation, category: "host_failure" };
  }
}
