// What `codex resume` shares with `codex run`, for a reference, and with `codex exec`, for a draft.
import type { CodexResume } from "../../codex/journal.js";
import {
  type CodexChoices,
  type CodexRunOptions,
  runUnderCodex,
  writableUnder,
} from "../../codex/run.js";
import { guardFiles } from "../../codex/sandbox/guarded-files.js";
import type { Settings } from "../../config/settings.js";
import { SealrunError } from "../../contract/errors.js";
import type { RunFlags } from "../definitions/flags.js";
import type { ResumeFlags } from "../definitions/resume-flags.js";
import { warn } from "../exit.js";
import { requireRoot } from "../inputs/settings.js";
import { terminalPrompt } from "../inputs/terminal-prompts.js";
import { attestedRun } from "./attested-run.js";
import { consoleRunOptions, printRaw } from "./console-run.js";

/** For a resume, the path is that of its journal, and `prepare` settles its doubts. */
export function attestedCodexRun(
  path: string,
  flags: RunFlags & CodexChoices & Pick<ResumeFlags, "program">,
  resume?: { journal: CodexResume; settings: Settings; prepare: () => Promise<void> },
): Promise<number> {
  // These two are emptied before the rest is known, and must not be a link that a command has left.
  const outputs = { attestation: flags.attestation, receipt: flags.receipt };
  if (flags.attestation ?? flags.receipt) guardFiles(outputs, writableUnder(flags));
  return attestedRun(
    path,
    flags,
    async (reference, settings, options, evidence) => {
      requireRoot(settings);
      await resume?.prepare();
      const { attestation, ...result } = await runUnderCodex("reference", reference, {
        ...flags,
        ...options,
        ...outputs,
        settings,
        references: resume ? [flags.program ?? []].flat() : [path],
        resume: resume?.journal,
        prompt: terminalPrompt(),
        warn,
        onVerified: (codexVersion) => Object.assign(evidence, { codexVersion }),
      });
      if (!attestation) throw new SealrunError("outcome_unknown", "the host gave no attestation");
      return { ...result, attestation };
    },
    resume,
  );
}

export async function draftCodexRun(
  source: string,
  flags: RunFlags & CodexChoices,
  given: Pick<CodexRunOptions, "settings" | "store" | "resume">,
): Promise<number> {
  const terminal = { ...consoleRunOptions(flags.json), prompt: terminalPrompt(), warn };
  const result = await runUnderCodex("raw", source, {
    ...terminal,
    ...flags,
    ...given,
    receipt: undefined,
  });
  return printRaw(result, flags.json);
}
