// All that a worker is made ready for before it sees a cell, and that is then fixed for good.

const GLOBALS = ["codex", "web", "code"] as const;

export interface Profile {
  memoryMb: number;
  /** `code` is for a model's text. */
  globals: (typeof GLOBALS)[number];
  /** Whether the parser of TypeScript is warm. Started cold, it takes 25 ms. */
  hasParser: boolean;
  isReference: boolean;
  allowEval: boolean;
}

/** A template is asked for a profile by this number. */
export function encodeProfile(profile: Profile): number {
  const { memoryMb, globals, hasParser, isReference, allowEval } = profile;
  const flags = (Number(hasParser) << 2) | (Number(isReference) << 1) | Number(allowEval);
  return (memoryMb << 5) | (GLOBALS.indexOf(globals) << 3) | flags;
}

export function decodeProfile(code: number): Profile {
  return {
    memoryMb: code >> 5,
    globals: GLOBALS[(code >> 3) & 3] ?? "codex",
    hasParser: (code & 4) !== 0,
    isReference: (code & 2) !== 0,
    allowEval: (code & 1) !== 0,
  };
}
