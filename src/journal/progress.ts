// How far a journal's run has got, as its reader and its writer both follow it.
import type { Line, LineOf } from "./lines.js";

/** What a journal's lines come to. A `finished` run has an ending, and no call left to decide. */
export type JournalState = "open" | "finished";

export interface OpenCall extends LineOf<"call"> {
  isPaused: boolean;
  checked?: LineOf<"checked">;
  /** How many decisions it has used up, and whether the last was in this stretch of the run. */
  attempt: number;
  isDecided?: boolean;
  /** Each with the attempt that it was offered for. Nothing has checked them. */
  decisions?: (LineOf<"decision"> & { attempt: number })[];
}

export interface Progress {
  /** The calls that have no result. A paused one was never started. */
  open: Map<number, OpenCall>;
  /** Absent if the run, or its latest resume, has no ending. */
  end: LineOf<"end"> | undefined;
}

function changeBy(line: Line, call: OpenCall): Partial<OpenCall> {
  const { attempt, isDecided, decisions = [] } = call;
  if (line.type === "checked") return { checked: line };
  if (line.type === "again") return { isPaused: false };
  if (line.type === "decision") return { decisions: [...decisions, { ...line, attempt }] };
  if (line.type === "decided") return { attempt: attempt + 1, isDecided: true };
  // It is paused. If it had just got its yes, it never started, and so that yes still holds.
  return { isPaused: true, attempt: isDecided ? attempt - 1 : attempt, isDecided: false };
}

export function noteLine(progress: Progress, line: Line): void {
  const { open } = progress;
  if (line.type === "call") open.set(line.id, { ...line, isPaused: false, attempt: 0 });
  else if (line.type === "result") open.delete(line.id);
  else if (line.type === "end") progress.end = line;
  else if (line.type === "resumed") {
    progress.end = undefined;
    for (const [id, call] of open) open.set(id, { ...call, isDecided: false });
  } else if ("id" in line) {
    const call = open.get(line.id);
    if (call) open.set(line.id, { ...call, ...changeBy(line, call) });
  }
}

const STOPPED = new Set(["cancelled", "host_failure", "timed_out", "limit_exceeded"]);

/** Whether the run was stopped from outside, so that it can go on from there. */
export const canGoOn = ({ end }: Progress): boolean => !end || STOPPED.has(end.category);

export function stateOf(progress: Progress): JournalState {
  const { open, end } = progress;
  if (!end || end.category === "host_failure") return "open";
  const isLeft = ({ isPaused }: OpenCall) => !isPaused || canGoOn(progress);
  return end.category !== "completed" && open.values().some(isLeft) ? "open" : "finished";
}
