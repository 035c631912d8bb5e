// The calls of a journal that have no result. One that was started may have had its effect.
import type { Answer, CheckedInput, JournaledCall } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { describeCall, recordedInput } from "../tools/checked-input.js";
import { idempotencyKey } from "../tools/key.js";
import { encodeResult } from "../values/values.js";
import { callValuesOf, type RecordedKind } from "./lines.js";
import type { OpenCall } from "./progress.js";
import type { Summary } from "./reader.js";

/** Call the tool again, fail the call with a message, or give it a result. */
export type DoubtAnswer = "again" | { error: string } | { result: unknown };

export type OnDoubt = (
  call: JournaledCall,
  context: { idempotencyKey: string },
) => DoubtAnswer | undefined | Promise<DoubtAnswer | undefined>;

/** What to do about a call that is in doubt. */
export type Resolution = "again" | Answer;

export interface RecordedCall extends Pick<OpenCall, "id" | "tool" | "inputJson"> {
  checked?: CheckedInput | undefined;
  needsPerson?: boolean | undefined;
}

export interface Doubts extends RecordedKind {
  keyPrefix: string;
  inDoubt: RecordedCall[];
}

const SHOWN_CALLS = 20;

export function asShown(
  { id, tool, inputJson, checked }: RecordedCall,
  run: RecordedKind,
): JournaledCall {
  return {
    callId: id,
    name: tool,
    input: recordedInput(checked ?? {}, inputJson, callValuesOf(run)),
  };
}

export function openCalls({ start, open }: Summary): Record<"paused" | "inDoubt", JournaledCall[]> {
  const where = (isPaused: boolean) =>
    [...open.values()]
      .filter((call) => call.isPaused === isPaused)
      .map((call) => asShown(call, start));
  return { paused: where(true), inDoubt: where(false) };
}

function toResolution(answer: DoubtAnswer, run: RecordedKind): Resolution {
  if (answer === "again") return answer;
  if ("result" in Object(answer) !== "error" in Object(answer)) {
    if ("result" in answer) {
      return { outcome: "returned", text: encodeResult(answer.result, callValuesOf(run)) };
    }
    if (typeof answer.error === "string") return { outcome: "failed", text: answer.error };
  }
  throw new TypeError('"onDoubt" must give "again", { error: message }, { result } or undefined');
}

/** Throws `outcome_unknown`, and names them, if any call is left in doubt. */
export async function resolveDoubts(
  doubts: Doubts,
  onDoubt: OnDoubt | undefined,
  isIdempotent: (tool: string) => boolean,
): Promise<Map<number, Resolution>> {
  const resolutions = new Map<number, Resolution>();
  const left: JournaledCall[] = [];
  for (const recorded of doubts.inDoubt) {
    const call = asShown(recorded, doubts);
    const context = { idempotencyKey: idempotencyKey(doubts.keyPrefix, call.callId) };
    // A person who is asked again could say no, and the program would believe that nothing happened.
    const isHarmless = isIdempotent(call.name) && !recorded.needsPerson;
    const answer = (await onDoubt?.(call, context)) ?? (isHarmless ? "again" : undefined);
    if (answer === undefined) left.push(call);
    else resolutions.set(call.callId, toResolution(answer, doubts));
  }
  if (left.length === 0) return resolutions;
  const lines = left.slice(0, SHOWN_CALLS).map((call) => `  ${describeCall(call, false)}`);
  if (left.length > SHOWN_CALLS) lines.push(`  and ${left.length - SHOWN_CALLS} more`);
  const message = `nothing was resumed, because these calls may or may not have happened:\n${lines.join("\n")}`;
  throw new SealrunError("outcome_unknown", message);
}
