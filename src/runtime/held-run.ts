import { checkCellLimits } from "../config/settings.js";
import type { ResumableJournal } from "../journal/resume.js";
import type { HeldRun } from "../runner/resume.js";
import type { LocalSession, SessionSetup } from "./local-session.js";
import type { Supervisor } from "./supervisor.js";

/** A journal's run, to go on in this runtime. `setup` is what a host adds. */
export function heldRun(journal: ResumableJournal, supervisor: Supervisor, setup?: SessionSetup) {
  const { kind, tenant, limits: recorded } = journal.summary.start;
  return {
    standing: journal.standing,
    open(limits, resolutions): LocalSession {
      for (const [id, resolution] of resolutions) journal.resolutions.set(id, resolution);
      return supervisor.openSession(kind === "code" ? "raw" : kind, {
        ...setup,
        limits: { ...recorded, ...checkCellLimits(limits) },
        tenant,
        journal,
      });
    },
    [Symbol.asyncDispose]: () => journal[Symbol.asyncDispose](),
  } satisfies HeldRun;
}
