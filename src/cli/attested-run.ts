// What every command that runs a reference does around the run itself.
import { existsSync } from "node:fs";
import type { CodexRunResult } from "../codex/run.js";
import type { Settings } from "../config/settings.js";
import { isRefusal } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import type { Evidence } from "../evidence/evidence-log.js";
import { attest } from "../seal/attestation.js";
import { SOURCE_VERSION, versionOf } from "../seal/reference.js";
import type { AttestedResult, RunOptions } from "../session/session.js";
import { consoleRunOptions, effectsOf, printAttested } from "./console-run.js";
import { openEvidence } from "./evidence-file.js";
import { Exit, reportError, warn } from "./exit.js";
import type { RunFlags } from "./flags.js";
import { readReferenceText, readStore } from "./input.js";
import { ReceiptFile, wantsReceipt } from "./receipt-file.js";
import { settingsFrom } from "./settings.js";

type Runner = (
  reference: string,
  settings: Settings,
  options: RunOptions & { signal: AbortSignal; store: Record<string, unknown> },
  /** For the runner to add what it learns. */
  evidence: Partial<Evidence>,
) => Promise<AttestedResult & CodexRunResult>;

/** An error with one of these codes means that the request was never taken on. */
const NOT_STARTED = ["invalid_request", "limit_exceeded", "unavailable", "host_failure"] as const;

const ADVICE_TO_VERIFY = 'to learn why it was refused, run "sealrun verify" with the same settings';

/** Returns the exit status. A resume has the reference's text from its journal, which is at the path. */
export async function attestedRun(
  referencePath: string,
  flags: RunFlags,
  run: Runner,
  recordedText?: string,
): Promise<number> {
  // A scheduler's retry must not empty the receipt and the evidence of the run that has the journal.
  if (recordedText === undefined && flags.journal !== undefined && existsSync(flags.journal)) {
    throw (await import("../journal/writer.js")).journalExists(flags.journal);
  }
  const inputs = [
    referencePath,
    flags.input,
    flags.journal,
    flags.tools,
    flags.mcp,
    flags.config,
    flags.tokenFile,
    flags.tlsCa,
    flags.tlsCert,
    flags.tlsKey,
    flags.signingKey,
    flags.approvers,
    flags.revoked,
  ];
  const log = openEvidence(flags.attestation, "w", inputs);
  using receiptFile =
    flags.receipt === undefined
      ? undefined
      : new ReceiptFile(flags.receipt, [...inputs, flags.attestation]);
  const settings = await settingsFrom(flags);
  const isSigned = wantsReceipt(flags, settings);
  const store = await readStore(flags, referencePath, settings.limits.storeBytes);
  const evidence: Partial<Evidence> = {};
  let reference = "";
  const finish = (
    result: Parameters<typeof printAttested>[0] & Pick<Evidence, "runId" | "receipt">,
  ): number => {
    const { attestation, approvers, runId, receipt } = result;
    log?.record({
      ...evidence,
      runId,
      receipt,
      program: reference,
      attestation,
      approvers,
      effects: effectsOf(result),
    });
    return printAttested(result, flags.json);
  };

  let status: number;
  try {
    reference = recordedText ?? (await readReferenceText(referencePath));
    const options = { ...consoleRunOptions(flags.json), store, receipt: isSigned };
    const result = await run(reference, settings, options, evidence);
    // Scripts read the whole of a refused source reference's stderr as its attestation.
    const mayAdvise = process.stderr.isTTY || result.attestation.version !== SOURCE_VERSION;
    if (mayAdvise && isRefusal(result.category)) warn(ADVICE_TO_VERIFY);
    status = finish(result);
    if (result.receipt) receiptFile?.write(result.receipt);
    else if (isSigned) {
      warn("the run has no receipt");
      status ||= Exit.failed;
    }
  } catch (error) {
    const code = error instanceof SealrunError ? error.code : undefined;
    const category = NOT_STARTED.find((each) => each === code);
    status = reportError(error);
    if (category) finish({ output: [], attestation: attest(versionOf(reference), category) });
    if (code === "outcome_unknown") finish({ output: [], attestation: null });
  }
  log?.finish();
  return status;
}
