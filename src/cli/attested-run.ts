// What every command that runs a reference does around the run itself.
import type { Settings } from "../config/settings.js";
import { attest, type Attestation } from "../contract/attestation.js";
import type { OutputItem } from "../contract/cell.js";
import { SealrunError } from "../contract/errors.js";
import type { Evidence } from "../contract/evidence.js";
import { requestedSha256 } from "../contract/reference.js";
import type { AttestedResult, RunOptions } from "../contract/session.js";
import { consoleRunOptions, printAttested } from "./console-run.js";
import { openEvidenceFile } from "./evidence-file.js";
import { reportError, statusOfCategory } from "./exit.js";
import type { RunFlags } from "./flags.js";
import { readReferenceText } from "./input.js";
import { settingsFrom } from "./settings.js";

type Runner = (
  reference: string,
  settings: Settings,
  options: RunOptions & { signal: AbortSignal },
  /** For the runner to add what it learns. */
  evidence: Partial<Evidence>,
) => Promise<AttestedResult & { loss?: unknown }>;

/** Returns the exit status. */
export async function attestedRun(
  referencePath: string,
  flags: RunFlags,
  run: Runner,
): Promise<number> {
  const record = openEvidenceFile(flags.attestation, [
    referencePath,
    flags.tools,
    flags.mcp,
    flags.config,
    flags.tokenFile,
    flags.tlsCa,
    flags.tlsCert,
    flags.tlsKey,
  ]);
  const settings = await settingsFrom(flags);
  const evidence: Partial<Evidence> = {};
  let reference = "";
  const finish = (output: OutputItem[], attestation: Attestation | null): void => {
    printAttested(output, attestation, flags.json);
    record({ ...evidence, requestedSha256: requestedSha256(reference), attestation });
  };

  try {
    reference = await readReferenceText(referencePath);
    const { output, attestation, loss } = await run(
      reference,
      settings,
      consoleRunOptions(flags.json),
      evidence,
    );
    finish(output, attestation);
    return loss ? reportError(loss) : statusOfCategory(attestation.category);
  } catch (error) {
    const code = error instanceof SealrunError ? error.code : undefined;
    const status = reportError(error);
    if (code === "invalid_request" || code === "limit_exceeded" || code === "unavailable") {
      finish([], attest(code, 0));
    }
    if (code === "outcome_unknown") finish([], null);
    return status;
  }
}
