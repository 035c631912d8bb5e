import { forSource, type Settings } from "../../config/settings.js";
import { SealrunError } from "../../contract/errors.js";
import { ResumableJournal } from "../../journal/resume.js";
import { type ResumeOptions, resumeRun } from "../../runner/resume.js";
import { heldRun } from "../../runtime/held-run.js";
import type { RunFlags } from "../definitions/flags.js";
import {
  adviseOnDoubts,
  doubtAnswers,
  type ResumeFlags,
  refuseAttestingFlags,
} from "../definitions/resume-flags.js";
import { changesFrom } from "../inputs/resume-changes.js";
import { journalsOf, requireRoot, settingsFrom } from "../inputs/settings.js";
import { openTools } from "../inputs/tools-module.js";
import { attestedRun } from "../running/attested-run.js";
import { consoleRunOptions, printCode, printRaw } from "../running/console-run.js";
import { withRuntime } from "../running/local-runtime.js";

export default async function (path: string, flags: RunFlags & ResumeFlags): Promise<number> {
  // Read only once, since the file may be a pipe.
  const given = await settingsFrom(flags);
  const [journals, changes] = [await journalsOf(given), await changesFrom(flags)];
  await using journal = await ResumableJournal.hold(journals, path, given.policy, changes);
  const { kind } = journal.summary.start;
  const onDoubt = doubtAnswers(flags, journal.standing.inDoubt);

  const resume = (settings: Settings, options: ResumeOptions) =>
    withRuntime(settings, flags, async (supervisor) => {
      await using opened = await openTools(flags, options.signal);
      const tools = { tools: opened.tools, hooks: [] };
      return await resumeRun(heldRun(journal, supervisor), tools, { ...options, onDoubt });
    }).catch(adviseOnDoubts);

  if (kind !== "reference") {
    refuseAttestingFlags(flags);
    const result = await resume(forSource(given), consoleRunOptions(flags.json || kind === "code"));
    return "logs" in result ? printCode(result) : printRaw(result, flags.json);
  }
  return await attestedRun(
    path,
    flags,
    async (_reference, settings, { store: _store, ...options }) => {
      requireRoot(settings);
      const result = await resume(settings, options);
      if ("logs" in result || !result.attestation) {
        throw new SealrunError("outcome_unknown", "the run gave no attestation");
      }
      return { ...result, attestation: result.attestation };
    },
    { journal, settings: given },
  );
}
