// How far a journal's run has got, as its reader and its writer both follow it.
import type { Line, LineOf } from "./lines.js";

/** What a journal's lines come to. A `finished` run has an ending, and no call left to decide. */
export type JournalState = "open" | "finished";

export type OpenCall = LineOf<"call"> & { isPaused: boolean; checked?: LineOf<"checked"> };

export interface Progress {
  /** The calls that have no result. A paused one was never started. */
  open: Map<number, OpenCall>;
  /** Absent if the run, or its latest resume, has no ending. */
  end: LineOf<"end"> | undefined;
}

export function noteLine(progress: Progress, line: Line): void {
  const { open } = progress;
  const change = (id: number, fields: Partial<OpenCall>) => {
    const call = open.get(id);
    if (call) open.set(id, { ...call, ...fields });
  };
  if (line.type === "call") open.set(line.id, { ...line, isPaused: false });
  else if (line.type === "result") open.delete(line.id);
  else if (line.type === "checked") change(line.id, { checked: line });
  else if (line.type === "paused") change(line.id, { isPaused: true });
  else if (line.type === "again") change(line.id, { isPaused: false });
  else if (line.type === "end") progress.end = line;
  else if (line.type === "resumed") progress.end = undefined;
}

/** Whether the run was stopped from outside, so that it can go on from there. */
export const canGoOn = ({ end }: Progress): boolean =>
  !end || end.category === "cancelled" || end.category === "host_failure";

export function stateOf(progress: Progress): JournalState {
  const { open, end } = progress;
  const isSettled = end && end.category !== "host_failure" && open.size === 0;
  return isSettled || !canGoOn(progress) ? "finished" : "open";
}
