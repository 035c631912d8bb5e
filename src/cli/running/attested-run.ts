// What every command that runs a reference does around the run itself.
import type { CodexRunResult } from "../../codex/run.js";
import type { Settings } from "../../config/settings.js";
import { isRefusal } from "../../contract/categories.js";
import { SealrunError } from "../../contract/errors.js";
import type { Evidence } from "../../evidence/evidence-log.js";
import type { ResumableJournal } from "../../journal/resume.js";
import { attestUnparsed } from "../../seal/attestation.js";
import { SOURCE_VERSION } from "../../seal/reference.js";
import type { AttestedResult, RunOptions } from "../../session/session.js";
import type { RunFlags } from "../definitions/flags.js";
import { Exit, reportError, warn } from "../exit.js";
import { readReferenceText, readStore } from "../inputs/files.js";
import { settingsFrom } from "../inputs/settings.js";
import { type AttestedEnding, consoleRunOptions, effectsOf, printAttested } from "./console-run.js";
import { RunRecords, wantsReceipt } from "./run-records.js";

type Runner = (
  reference: string,
  settings: Settings,
  options: RunOptions & { signal: AbortSignal; store: Record<string, unknown> },
  /** For the runner to add what it learns. */
  evidence: Partial<Evidence>,
) => Promise<Pick<AttestedResult, "attestation"> & CodexRunResult>;

/** An error with one of these codes means that the request was never taken on. */
const NOT_STARTED = ["invalid_request", "limit_exceeded", "unavailable", "host_failure"] as const;

const ADVICE_TO_VERIFY = 'to learn why it was refused, run "sealrun verify" with the same settings';

/** Returns the exit status. For a resume, the path is that of its journal. */
export async function attestedRun(
  path: string,
  flags: RunFlags,
  run: Runner,
  resumed?: { journal: Pick<ResumableJournal, "summary" | "onTakeOver">; settings: Settings },
): Promise<number> {
  const settings = resumed?.settings ?? (await settingsFrom(flags));
  const isSigned = wantsReceipt(flags, settings);
  const records = new RunRecords(flags, settings);
  const store = await readStore(flags, path, settings.limits.storeBytes);
  // A run that is killed must not leave an older success. A resume may turn out to resume nothing.
  if (resumed) resumed.journal.onTakeOver = () => records.empty();
  else records.empty();
  const evidence: Partial<Evidence> = { resumes: resumed?.journal.summary.runId };
  let text = "";
  let result: AttestedEnding;
  let status: number | undefined;
  try {
    text = resumed?.journal.summary.start.program ?? (await readReferenceText(path));
    const options = { ...consoleRunOptions(flags.json), store, receipt: isSigned };
    const ran = await run(text, settings, options, evidence);
    // Scripts read the whole of a refused source reference's stderr as its attestation.
    const mayAdvise = process.stderr.isTTY || ran.attestation.version !== SOURCE_VERSION;
    if (ran.reason) warn(`the program was refused: ${ran.reason}`);
    else if (mayAdvise && isRefusal(ran.category)) warn(ADVICE_TO_VERIFY);
    if (isSigned && !ran.receipt) warn("the run has no receipt");
    result = ran;
  } catch (error) {
    const code = error instanceof SealrunError ? error.code : undefined;
    const category = NOT_STARTED.find((each) => each === code);
    status = reportError(error);
    if (!category && code !== "outcome_unknown") return status;
    result = { output: [], attestation: category ? attestUnparsed(text, category) : null };
  }
  const ended = printAttested(result, flags.json);
  if (!records.hasEarlier) {
    records.write({ ...result, ...evidence, text, effects: effectsOf(result) });
  }
  if (result.unrecorded) throw result.unrecorded;
  return status ?? (ended || (isSigned && !result.receipt ? Exit.failed : ended));
}
