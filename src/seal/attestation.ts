import { type Category, isRefusal } from "../contract/categories.js";
import { sha256 } from "../plumbing/digest.js";
import type { PinnedFile } from "./pinned-file.js";
import { filesOf, type Reference, SOURCE_VERSION, type Version, versionOf } from "./reference.js";

/** What the parser was given, and how the run ended. */
export interface Attestation {
  version: Version;
  category: Category;
  /** 0 when the parser was given nothing. For a program, the sum over its files. */
  parserInputBytes: number;
  /** `null` when the parser was given nothing. For a program, the digest of its files' digests. */
  parserInputSha256: string | null;
  durationMs: number;
}

/** One file, as it was measured or as it was pinned. */
export type ParserInput = Omit<PinnedFile, "path">;

/** A source reference has one input at most. */
export function attest(
  version: Version,
  category: Category,
  durationMs = 0,
  inputs: readonly ParserInput[] = [],
): Attestation {
  return {
    version,
    category,
    parserInputBytes: inputs.reduce((sum, { byteCount }) => sum + byteCount, 0),
    parserInputSha256: digestOf(version, inputs),
    durationMs: Math.round(durationMs),
  };
}

/** For a request that no `Attester` saw to its end, and for which nothing was parsed. */
export function attestUnparsed(
  referenceText: string,
  category: Exclude<Category, "syntax_error" | "runtime_error" | "completed">,
): Attestation {
  return attest(versionOf(referenceText), category);
}

export function digestOf(version: Version, inputs: readonly ParserInput[]): string | null {
  const [first] = inputs;
  if (!first) return null;
  if (version === SOURCE_VERSION) return first.sha256;
  return sha256(inputs.map((input) => `${input.sha256}\n`).join(""));
}

const NEEDS_EVERY_FILE = new Set<Category>(["runtime_error", "completed"]);

/**
 * Whether an attestation can be true of a reference, which is absent if it was malformed. The
 * runtime and the client both ask. A run that ends while it is being parsed has the first files only.
 */
export function fitsReference(attestation: Attestation, reference: Reference | undefined): boolean {
  const { version, category, parserInputBytes: bytes, parserInputSha256: digest } = attestation;
  if (digest === null) {
    return bytes === 0 && category !== "syntax_error" && !NEEDS_EVERY_FILE.has(category);
  }
  if (isRefusal(category) || version !== reference?.version) return false;
  const files = filesOf(reference);
  let sum = 0;
  const count = 1 + files.findIndex(({ byteCount }) => (sum += byteCount) === bytes);
  if (count < files.length && NEEDS_EVERY_FILE.has(category)) return false;
  return digest === digestOf(version, files.slice(0, count));
}
