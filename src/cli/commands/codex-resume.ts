import { CodexResume } from "../../codex/journal.js";
import { type CodexChoices, runUnderCodex } from "../../codex/run.js";
import { resolveDoubts } from "../../journal/doubts.js";
import { attestedCodexRun } from "../attested-codex-run.js";
import { consoleRunOptions, printRaw } from "../console-run.js";
import { warn } from "../exit.js";
import type { RunFlags } from "../flags.js";
import {
  adviseOnDoubts,
  doubtAnswers,
  type DoubtFlags,
  refuseAttestingFlags,
} from "../resume-flags.js";
import { settingsFrom } from "../settings.js";
import { terminalApproval } from "../terminal-approval.js";

export default async function (
  path: string,
  flags: RunFlags & CodexChoices & DoubtFlags,
): Promise<number> {
  const settings = await settingsFrom(flags);
  using journal = new CodexResume(path, settings.policy, flags);
  const { kind, program } = journal.summary.start;
  const onDoubt = doubtAnswers(flags, journal.inDoubt);
  // Codex declares none of its tools idempotent.
  const prepare = () => resolveDoubts(journal, onDoubt, () => false).catch(adviseOnDoubts);
  if (kind === "reference") {
    return await attestedCodexRun(path, flags, { journal, settings, prepare });
  }

  refuseAttestingFlags(flags);
  await prepare();
  const result = await runUnderCodex("raw", program, {
    ...flags,
    ...consoleRunOptions(flags.json),
    settings,
    store: {},
    journal,
    approve: terminalApproval(),
    warn,
  });
  return printRaw(result, flags.json);
}
