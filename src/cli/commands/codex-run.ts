import { type CodexChoices, runUnderCodex, writableUnder } from "../../codex/run.js";
import { SealrunError } from "../../contract/errors.js";
import { attestedRun } from "../attested-run.js";
import { warn } from "../exit.js";
import type { RunFlags } from "../flags.js";
import { requireRoot } from "../settings.js";
import { terminalApproval } from "../terminal-approval.js";

export default function (referencePath: string, flags: RunFlags & CodexChoices): Promise<number> {
  if (flags.attestation !== undefined) {
    writableUnder(flags).requireOutside(flags.attestation, "the --attestation file");
  }
  if (flags.receipt !== undefined) {
    writableUnder(flags).requireOutside(flags.receipt, "the --receipt file");
  }
  return attestedRun(referencePath, flags, async (reference, settings, options, evidence) => {
    requireRoot(settings);
    const { attestation, ...result } = await runUnderCodex("reference", reference, {
      ...flags,
      ...options,
      settings,
      approve: terminalApproval(),
      warn,
      onVerified: (codexVersion) => Object.assign(evidence, { codexVersion }),
    });
    if (!attestation) throw new SealrunError("outcome_unknown", "the host gave no attestation");
    return { ...result, attestation };
  });
}
