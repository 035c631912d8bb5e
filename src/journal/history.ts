// What resumes have made of a run. A retry or a fix sets aside only lines that the program had
// not seen when it made its last call, and those can have had no effect.
import type { Decider } from "../backend/backend.js";
import type { Line, LineOf } from "./lines.js";
import type { OpenCall, Progress } from "./progress.js";

export type Amendment = Pick<LineOf<"resumed">, "retry" | "change" | "isNewCode">;

export interface History extends Progress {
  /** With every change that a resume made. */
  start: LineOf<"start">;
  /** That of the latest resume, or of the run. */
  runId: string;
  /** The text of each program that the run had before new code took its place. */
  earlierPrograms: string[];
  deciders: Decider[];
  /** Those results and that timing. A result has the call that it closed. */
  tail: { number: number; call?: OpenCall | undefined }[];
  /** The numbers of the lines that no cell follows any more. */
  voided: Set<number>;
}

export function historyOf(start: LineOf<"start">): History {
  const progress = { open: new Map(), end: undefined };
  const lists = { earlierPrograms: [], deciders: [], tail: [] };
  return { ...progress, ...lists, start, runId: start.runId, voided: new Set() };
}

/** Call it before `noteLine`. */
export function noteHistory(history: History, line: Line, number: number): void {
  if (line.type === "call") {
    history.tail = line.unseen ? history.tail.filter(({ call }) => call).slice(-line.unseen) : [];
  } else if (line.type === "timing") history.tail.push({ number });
  else if (line.type === "result") history.tail.push({ number, call: history.open.get(line.id) });
  else if (line.type === "decided") {
    const { id: callId, answer, by, fingerprint } = line;
    history.deciders.push({ callId, answer, by, fingerprint });
  } else if (line.type === "resumed") {
    history.runId = line.runId;
    amend(history, line);
  }
}

export function amend(history: History, { retry = [], change, isNewCode }: Amendment): void {
  // New code keeps its own time, and so does a program that no longer meets its failure.
  let dropsTiming = isNewCode === true;
  history.tail = history.tail.filter(({ number, call }) => {
    const isRetried = call !== undefined && retry.includes(call.id);
    if (isRetried) history.open.set(call.id, { ...call, isPaused: true, isDecided: false });
    dropsTiming ||= isRetried;
    const isVoid = call ? isRetried : dropsTiming;
    if (isVoid) history.voided.add(number);
    return !isVoid;
  });
  if (isNewCode) history.earlierPrograms.push(history.start.program);
  history.start = Object.assign({ ...history.start }, change);
}
