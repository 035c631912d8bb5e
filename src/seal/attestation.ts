import { type Category, isRefusal } from "../contract/categories.js";

export const CONTRACT_VERSION = "authenticated-source-reference-v1";

/** What the parser was given, and how the run ended. */
export interface Attestation {
  version: typeof CONTRACT_VERSION;
  category: Category;
  /** 0 when the parser was given nothing. */
  parserInputBytes: number;
  /** `null` when the parser was given nothing. */
  parserInputSha256: string | null;
  durationMs: number;
}

export interface ParserInput {
  bytes: number;
  sha256: string;
}

export function attest(category: Category, durationMs: number, input?: ParserInput): Attestation {
  return {
    version: CONTRACT_VERSION,
    category,
    parserInputBytes: input?.bytes ?? 0,
    parserInputSha256: input?.sha256 ?? null,
    durationMs: Math.round(durationMs),
  };
}

const NEEDS_A_PARSE = new Set<Category>(["syntax_error", "runtime_error", "completed"]);

/** What a reference says that its parser must be given. It is absent if that was malformed. */
type Pinned = { byteCount: number; sha256: string } | undefined;

export function isPinnedInput(input: ParserInput, pinned: Pinned): boolean {
  return input.bytes === pinned?.byteCount && input.sha256 === pinned.sha256;
}

/** Whether an attestation can be true of a reference. The runtime and the client both ask. */
export function fitsReference(attestation: Attestation, pinned: Pinned): boolean {
  const { category, parserInputBytes: bytes, parserInputSha256: sha256 } = attestation;
  if (sha256 === null) return bytes === 0 && !NEEDS_A_PARSE.has(category);
  return !isRefusal(category) && isPinnedInput({ bytes, sha256 }, pinned);
}
