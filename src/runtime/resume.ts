// Goes on with a journal's run, in a session of its own.
import type { CodeResult } from "../code/result.js";
import type { CellLimits } from "../contract/limits.js";
import { type OnDoubt, resolveDoubts } from "../journal/doubts.js";
import type { ResumableJournal } from "../journal/resume.js";
import { definedIn, refuseUnknownOptions } from "../plumbing/schema.js";
import type { SessionTools } from "../session/cell-callbacks.js";
import { UserSession, CELL_OPTIONS, type RunOptions, type RunResult } from "../session/session.js";
import { listTools } from "../tools/tools.js";
import type { Supervisor } from "./supervisor.js";

export interface ResumeOptions extends Omit<RunOptions, "journal"> {
  /** Can narrow the limits that the run had. */
  limits?: Partial<CellLimits> | undefined;
  /** Asked about each call that was started and has no result, before anything runs. */
  onDoubt?: OnDoubt | undefined;
}

export async function resumeJournal(
  journal: ResumableJournal,
  supervisor: Supervisor,
  { tools, hooks }: SessionTools,
  { limits = {}, onDoubt, ...options }: ResumeOptions,
): Promise<RunResult | CodeResult> {
  refuseUnknownOptions(options, [...CELL_OPTIONS, "onOutput", "receipt", "limits", "onDoubt"]);
  const { kind, program, tenant, limits: recorded } = journal.summary.start;
  const offered = [...listTools(options.tools ?? tools)];
  await resolveDoubts(journal, onDoubt, (name) =>
    offered.some(([spec, { idempotent }]) => spec.name === name && idempotent === true),
  );
  const backend = supervisor.openSession(kind === "code" ? "raw" : kind, {
    limits: { ...recorded, ...definedIn(limits) },
    tenant,
    journal,
  });
  await using session = new UserSession(backend, tools, hooks);
  return await (kind === "code"
    ? session.runCode(program, options)
    : session.run(program, options));
}
