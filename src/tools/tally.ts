// Counts a run's calls, and remembers which of them were done.
import type { Answer } from "../backend/backend.js";
import { orElse } from "../plumbing/or-else.js";
import { type CallValues, decodeInput } from "../values/values.js";
import { toolKey } from "./key.js";

export const CALL_OUTCOMES = [
  "returned",
  "isError",
  "threw",
  "invalid",
  "declined",
  "paused",
  "cancelled",
] as const;

export type CallOutcome = (typeof CALL_OUTCOMES)[number];

/** How many calls of each tool had each outcome. A result that has `isError` counts under that. */
export type CallCounts = Record<string, Partial<Record<CallOutcome, number>>>;

/** It is JSON, since a host sends it for a resume. */
export interface ToolTally {
  tool: string;
  counts: CallCounts[string];
  /** The inputs of its first calls that returned, as the program sent them. */
  inputs: string[];
  inputLength: number;
}

/** Room for some hundreds of short inputs. */
const MOST_INPUT_LENGTH = 16_000;

export const declinedMessage = (tool: string): string =>
  `the call to tools.${toolKey(tool)} was not approved`;

export const invalidMessage = (tool: string, fault = ""): string =>
  `invalid input for tools.${toolKey(tool)}: ${fault}`;

function decoded(json: string, values: CallValues): unknown {
  using input = decodeInput(json || undefined, values);
  return input.value;
}

/** For a call of a journal, which holds only what the program was told. */
function recordedOutcome(tool: string, { outcome, text }: Answer, values: CallValues): CallOutcome {
  if (outcome !== "failed") {
    const result = text.includes("isError") && orElse(() => decoded(text, values), undefined);
    return Object(result).isError === true ? "isError" : "returned";
  }
  if (text === declinedMessage(tool)) return "declined";
  return text.startsWith(invalidMessage(tool)) ? "invalid" : "threw";
}

export class CallTally {
  readonly #tools: Map<string, ToolTally>;

  constructor(earlier: ToolTally[] = []) {
    this.#tools = new Map(structuredClone(earlier).map((each) => [each.tool, each]));
  }

  add(tool: string, outcome: CallOutcome, inputJson = ""): void {
    const tally = this.#tools.get(tool) ?? { tool, counts: {}, inputs: [], inputLength: 0 };
    this.#tools.set(tool, tally);
    tally.counts[outcome] = (tally.counts[outcome] ?? 0) + 1;
    if (outcome !== "returned") return;
    tally.inputLength += inputJson.length + 1;
    if (tally.inputLength <= MOST_INPUT_LENGTH) tally.inputs.push(inputJson);
  }

  addAnswered(
    { tool, inputJson }: { tool: string; inputJson?: string | undefined },
    answer: Answer,
    values: CallValues,
  ): CallOutcome {
    const outcome = recordedOutcome(tool, answer, values);
    this.add(tool, outcome, inputJson);
    return outcome;
  }

  get tools(): ToolTally[] {
    return [...this.#tools.values()];
  }

  get counts(): CallCounts {
    return Object.fromEntries(this.tools.map(({ tool, counts }) => [tool, counts]));
  }

  /** The inputs of each tool's calls that returned, if that tool may have had an effect. */
  done(values: CallValues, isReadOnly: (tool: string) => boolean): Record<string, unknown[]> {
    const acting = this.tools.filter(({ tool, counts }) => counts.returned && !isReadOnly(tool));
    const read = (json: string) => orElse(() => decoded(json, values), undefined);
    return Object.fromEntries(acting.map(({ tool, inputs }) => [tool, inputs.map(read)]));
  }
}
