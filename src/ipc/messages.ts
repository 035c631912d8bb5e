// The messages between a runtime and its worker. The guest imports this file, so it is only data.
//
// Each is a header of three little-endian 32-bit numbers (text length, kind, number), then
// UTF-8 text. Payloads travel as that text, so they are never escaped a second time.
import type { Confinement } from "../addon/addon.js";
import type { ShownTool } from "../backend/backend.js";
import type { Dialect } from "../backend/code-protocol.js";
import type { CellLimits } from "../contract/limits.js";
import type { RuleSet } from "../contract/rules.js";
import type { Policy } from "../seal/authenticate.js";
import type { SourceReference } from "../seal/reference.js";

export const ToWorker = {
  /** A `CellSetup` as JSON, then any raw source. The number is the size of the first. */
  start: 0,
  /** These three answer the call with that number. */
  toolResult: 2,
  mcpResult: 3,
  toolError: 4,
  /** Answers `load`, `describeTools`, `pace` or `timingWanted`. For a key that was not found, the text is empty. */
  reply: 5,
  /** The cell's timers stand still from a 1 until a 0, while a person decides a call. */
  holdTimers: 6,
} as const;

export { FromWorker } from "../contract/from-worker.js";

/** What only the cell can see of a stretch of its run. */
export interface Timing {
  /** For each step taken while a timer was pending, "a" if it was an answer and "t" if a timer. */
  steps: string;
  /**
   * Pairs of a time, in tenths of a millisecond since the run began, and how often it was read. A
   * pair that ends in 0 says instead for how long the timers stood still.
   */
  clock: number[];
}

/** What a cell that follows a journal has run out of. */
export const Need = { clock: 0, step: 1, answer: 2, answerOrTimer: 3 } as const;

/** The reply to `timingWanted`, as JSON. */
export interface TimingReply {
  /** The record is used up, and the cell goes on for real. */
  isLive: boolean;
  /** How many answers the runtime has sent. */
  answers: number;
  timing: Timing | null;
}

export interface JournalSetup {
  /** In hex. Every random number of the run comes from it. */
  seed: string;
  /** In milliseconds since 1970. */
  startedAt: number;
  /** Under `replay`, an error says where it arose. */
  mode: "record" | "resume" | "replay";
  /** For a resume that has open calls, which must not lose a race with a timer that ran out meanwhile. */
  holdsTimers?: boolean;
  /** Such a journal was written when `structuredClone` copied a proxy, and there was no `Buffer`. */
  isVersion1: boolean;
}

export interface Message {
  kind: number;
  number: number;
  text: string;
  textBytes: number;
}

export interface Greeting {
  buildId: string;
  confinement: Confinement;
}

export interface CellSetup {
  rules: RuleSet;
  tools: ShownTool[];
  limits: CellLimits;
  allowEval: boolean;
  globals: "codex" | "web";
  /** For `runCode`. The cell's module is then empty, and it has only the `keys` of its tools. */
  code?: { text: string; dialect?: Dialect | undefined; keys: string[] };
  journal?: JournalSetup | undefined;
  /** Only a program has `imports`, and only then can its files import each other. */
  sealed?: {
    files: Omit<SourceReference, "version">[];
    imports?: Record<string, string> | undefined;
    policy: Policy;
  };
}

/** A worker for a reference has its root here, and every worker has its socket on 3. */
export const ROOT_DESCRIPTOR = 4;

/** An error text is cut to this many UTF-16 units. */
export const MAX_ERROR_LENGTH = 4_194_304;
