// What every command that runs a reference does around the run itself.
import type { CodexRunResult } from "../codex/run.js";
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import type { Evidence } from "../evidence/evidence-log.js";
import { attest } from "../seal/attestation.js";
import type { AttestedResult, RunOptions } from "../session/session.js";
import { consoleRunOptions, effectsOf, printAttested } from "./console-run.js";
import { openEvidence } from "./evidence-file.js";
import { reportError } from "./exit.js";
import type { RunFlags } from "./flags.js";
import { readReferenceText } from "./input.js";
import { settingsFrom } from "./settings.js";

type Runner = (
  reference: string,
  settings: Settings,
  options: RunOptions & { signal: AbortSignal },
  /** For the runner to add what it learns. */
  evidence: Partial<Evidence>,
) => Promise<AttestedResult & CodexRunResult>;

/** An error with one of these codes means that the request was never taken on. */
const NOT_STARTED = ["invalid_request", "limit_exceeded", "unavailable", "host_failure"] as const;

/** Returns the exit status. */
export async function attestedRun(
  referencePath: string,
  flags: RunFlags,
  run: Runner,
): Promise<number> {
  const log = openEvidence(flags.attestation, "w", [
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
  const finish = (result: Parameters<typeof printAttested>[0]): number => {
    const { attestation } = result;
    log?.record({ ...evidence, program: reference, attestation, effects: effectsOf(result) });
    return printAttested(result, flags.json);
  };

  let status: number;
  try {
    reference = await readReferenceText(referencePath);
    status = finish(await run(reference, settings, consoleRunOptions(flags.json), evidence));
  } catch (error) {
    const code = error instanceof SealrunError ? error.code : undefined;
    const category = NOT_STARTED.find((each) => each === code);
    status = reportError(error);
    if (category) finish({ output: [], attestation: attest(category, 0) });
    if (code === "outcome_unknown") finish({ output: [], attestation: null });
  }
  log?.finish();
  return status;
}
