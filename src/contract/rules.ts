// The two sets of rules that a cell can run under. Every entry point gets its set from here, and
// whoever enforces a rule asks for it by name. The guest imports this file, so it is only data.

export interface Rules {
  /** The run waits for its calls, and fails on an unhandled rejection or on work that a timer holds. */
  finishesWork: boolean;
  /** The run fails if it goes on, or ends, without having looked at a result that has `isError`. */
  noticesFailures: boolean;
  /** A call whose result was lost gets no answer: the run ends, and the call stays in doubt. */
  keepsDoubt: boolean;
  /** A value that JSON would change is refused, and so is a helper that is used as text. */
  keepsValues: boolean;
  /** Every schema that a tool declares is checked, and a key that it does not list goes no further. */
  checksSchemas: boolean;
  /** A model's text runs as what it means to Node, and none of its code is dropped as prose. */
  keepsMeaning: boolean;
}

export const RULE_SETS = ["codex", "strict"] as const;

export type RuleSet = (typeof RULE_SETS)[number];

export const RULES: Record<RuleSet, Rules> = {
  codex: {
    finishesWork: false,
    noticesFailures: false,
    keepsDoubt: false,
    keepsValues: false,
    checksSchemas: false,
    keepsMeaning: false,
  },
  strict: {
    finishesWork: true,
    noticesFailures: true,
    keepsDoubt: true,
    keepsValues: true,
    checksSchemas: true,
    keepsMeaning: true,
  },
};

/** What a cell's program is. A `draft` is the source of a job that has not been pinned yet. */
export type CellKind = "raw" | "draft" | "reference" | "code";

/** For a new run. One that follows a journal has the set that the journal records. */
export function ruleSetOf(kind: CellKind): RuleSet {
  return kind === "raw" ? "codex" : "strict";
}
