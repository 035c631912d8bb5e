// The calls of a journal that were started and have no result. Each may have had its effect.
import type { JournaledCall } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { visibleLine } from "../plumbing/terminal.js";
import { encodeResult } from "../values/values.js";
import { callValuesOf, recordedInput, shownJson } from "./checked-input.js";
import type { Resolution, ResumableJournal } from "./resume.js";

/** Call the tool again, fail the call with a message, or give it a result. */
export type DoubtAnswer = "again" | { error: string } | { result: unknown };

export type OnDoubt = (
  call: JournaledCall,
) => DoubtAnswer | undefined | Promise<DoubtAnswer | undefined>;

export type Doubts = Pick<ResumableJournal, "summary" | "inDoubt" | "resolutions">;

const SHOWN_CALLS = 20;
const SHOWN_LENGTH = 200;

/** Throws `outcome_unknown`, and names them, if any call is left in doubt. */
export async function resolveDoubts(
  journal: Doubts,
  onDoubt: OnDoubt | undefined,
  isIdempotent: (tool: string) => boolean,
): Promise<void> {
  const { start, open } = journal.summary;
  const toResolution = (answer: DoubtAnswer): Resolution => {
    if (answer === "again") return answer;
    if ("result" in Object(answer) !== "error" in Object(answer)) {
      if ("result" in answer) {
        return { outcome: "returned", text: encodeResult(answer.result, callValuesOf(start)) };
      }
      if (typeof answer.error === "string") return { outcome: "failed", text: answer.error };
    }
    throw new TypeError('"onDoubt" must give "again", { error: message }, { result } or undefined');
  };
  const left: JournaledCall[] = [];
  for (const { id: callId, tool: name, inputJson } of journal.inDoubt) {
    const input = recordedInput(open.get(callId)?.checked ?? {}, inputJson, start);
    const call = { callId, name, input };
    const answer = (await onDoubt?.(call)) ?? (isIdempotent(name) ? "again" : undefined);
    if (answer === undefined) left.push(call);
    else journal.resolutions.set(callId, toResolution(answer));
  }
  if (left.length === 0) return;
  const lines = left.slice(0, SHOWN_CALLS).map(({ callId, name, input }) => {
    const shown = visibleLine(input === undefined ? "" : shownJson(input));
    const cut = shown.length > SHOWN_LENGTH ? "…" : "";
    return `  call ${callId}: ${visibleLine(name)}(${shown.slice(0, SHOWN_LENGTH)}${cut})`;
  });
  if (left.length > SHOWN_CALLS) lines.push(`  and ${left.length - SHOWN_CALLS} more`);
  const message = `nothing was resumed, because these calls may or may not have happened:\n${lines.join("\n")}`;
  throw new SealrunError("outcome_unknown", message);
}
