// What `codex run` and `codex resume` both do with a reference.
import type { CodexResume } from "../codex/journal.js";
import { type CodexChoices, runUnderCodex, writableUnder } from "../codex/run.js";
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { attestedRun } from "./attested-run.js";
import { warn } from "./exit.js";
import type { RunFlags } from "./flags.js";
import { requireRoot } from "./settings.js";
import { terminalApproval } from "./terminal-approval.js";

/** For a resume, the path is that of its journal, and `prepare` settles its doubts. */
export function attestedCodexRun(
  path: string,
  flags: RunFlags & CodexChoices,
  resume?: { journal: CodexResume; settings: Settings; prepare: () => Promise<void> },
): Promise<number> {
  if (flags.attestation !== undefined) {
    writableUnder(flags).requireOutside(flags.attestation, "the --attestation file");
  }
  if (flags.receipt !== undefined) {
    writableUnder(flags).requireOutside(flags.receipt, "the --receipt file");
  }
  return attestedRun(
    path,
    flags,
    async (reference, settings, options, evidence) => {
      requireRoot(settings);
      await resume?.prepare();
      const { attestation, ...result } = await runUnderCodex("reference", reference, {
        ...flags,
        ...options,
        settings,
        journal: resume?.journal ?? flags.journal,
        approve: terminalApproval(),
        warn,
        onVerified: (codexVersion) => Object.assign(evidence, { codexVersion }),
      });
      if (!attestation) throw new SealrunError("outcome_unknown", "the host gave no attestation");
      return { ...result, attestation };
    },
    resume && { ...resume, program: resume.journal.summary.start.program },
  );
}
