import { CodexResume } from "../../../codex/journal.js";
import type { CodexChoices } from "../../../codex/run.js";
import { resolveDoubts } from "../../../journal/doubts.js";
import type { RunFlags } from "../../definitions/flags.js";
import {
  adviseOnDoubts,
  doubtAnswers,
  type ResumeFlags,
  refuseAttestingFlags,
} from "../../definitions/resume-flags.js";
import { changesFrom } from "../../inputs/resume-changes.js";
import { settingsFrom } from "../../inputs/settings.js";
import { attestedCodexRun, draftCodexRun } from "../../running/attested-codex-run.js";

export default async function (
  path: string,
  flags: RunFlags & CodexChoices & ResumeFlags,
): Promise<number> {
  const settings = await settingsFrom(flags);
  using journal = new CodexResume(path, settings, flags, await changesFrom(flags));
  const { kind, program } = journal.summary.start;
  const onDoubt = doubtAnswers(flags, journal.doubts.inDoubt);
  // Codex declares none of its tools idempotent.
  const prepare = async () => {
    journal.resolutions = await resolveDoubts(journal.doubts, onDoubt, () => false).catch(
      adviseOnDoubts,
    );
  };
  if (kind === "reference") {
    return await attestedCodexRun(path, flags, { journal, settings, prepare });
  }

  refuseAttestingFlags(flags);
  await prepare();
  return await draftCodexRun(program, flags, { settings, store: {}, resume: journal });
}
