// One run as the terminal sees it: output on stdout, the rest on stderr, and Ctrl-C to cancel.
import type { OutputItem } from "../../backend/backend.js";
import { reportOf } from "../../code/report.js";
import type { CodeResult } from "../../code/result.js";
import { commandWarnings } from "../../codex/channel/command-watch.js";
import type { CodexRunResult } from "../../codex/run.js";
import { messageOf } from "../../contract/errors.js";
import type { Attestation } from "../../seal/attestation.js";
import type { RunOptions, RunResult } from "../../session/session.js";
import { describeCall } from "../../tools/checked-input.js";
import {
  Exit,
  printError,
  reportError,
  statusOfCategory,
  UNCHECKED_APPROVALS,
  warn,
} from "../exit.js";

function printItem(item: OutputItem): void {
  process.stdout.write(`${item.type === "text" ? item.text : JSON.stringify(item)}\n`);
}

/** The first signal cancels the cell, which is then attested. A second of its kind kills. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const cancel = (): void => controller.abort();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, cancel);
  process.stdout.on("error", cancel);
  process.on("uncaughtException", (error) => {
    warn(`a tool failed outside any call: ${messageOf(error)}`);
    cancel();
  });
  return controller.signal;
}

export function consoleRunOptions(isJson = false): RunOptions & { signal: AbortSignal } {
  return {
    signal: interruption(),
    onNotification: (text) => process.stderr.write(`${text}\n`),
    ...(!isJson && { onOutput: printItem }),
  };
}

/** What Codex or a target adds to a result. */
type SideEffects = Pick<CodexRunResult, "commands" | "loss" | "cause" | "effects" | "paused">;

/** The attestation is `null` if the outcome is unknown. */
export interface AttestedEnding extends Omit<CodexRunResult, "category" | "attestation"> {
  attestation: Attestation | null;
}

export function effectsOf({ commands, loss, effects }: SideEffects): "unknown" | undefined {
  return loss || commands?.unfinished.length ? "unknown" : effects;
}

/** The fields of `--json` that are there only when there is something to say. */
function jsonOf(sideEffects: SideEffects): object {
  const { unfinished = [], truncated = [] } = sideEffects.commands ?? {};
  return {
    effects: effectsOf(sideEffects),
    paused: sideEffects.paused,
    ...(unfinished.length > 0 && { unfinishedCommands: unfinished.map(({ cmd }) => cmd) }),
    ...(truncated.length > 0 && { truncatedCommands: truncated.map(({ cmd }) => cmd) }),
  };
}

/** Says on stderr what the program could not see, and returns the exit status. */
function conclude(category: string, { commands, loss, paused, effects }: SideEffects): number {
  if (commands) for (const warning of commandWarnings(commands)) warn(warning);
  if (loss) return reportError(loss);
  if (effects && !commands?.unfinished.length) {
    warn("a call has no result, and may have happened. Check that before you run the job again");
  }
  if (paused) {
    const lines = paused.map((call) => `\n  ${describeCall(call)}`);
    warn(`the run waits for a person: use "sealrun decide", and then resume it${lines.join("")}`);
    return Exit.paused;
  }
  const isOverlooked = commands?.unfinished.some(({ isDeliberate }) => !isDeliberate);
  return isOverlooked ? Exit.failed : statusOfCategory(category);
}

/** Returns the exit status. */
export function printAttested(result: AttestedEnding, isJson = false): number {
  const { output, attestation } = result;
  const trouble =
    attestation?.category === "approval_refused" ? UNCHECKED_APPROVALS : "the run failed";
  if (result.cause) warn(`${trouble}: ${result.cause}`);
  const status = attestation ? conclude(attestation.category, result) : Exit.unknown;
  if (isJson) {
    process.stdout.write(`${JSON.stringify({ output, attestation, ...jsonOf(result) })}\n`);
  } else if (attestation) process.stderr.write(`${JSON.stringify(attestation)}\n`);
  return status;
}

/** Returns the exit status. */
export function printRaw(result: Omit<RunResult, "calls"> & SideEffects, isJson = false): number {
  const { output, category, error } = result;
  if (isJson) {
    process.stdout.write(`${JSON.stringify({ output, category, error, ...jsonOf(result) })}\n`);
  } else if (error !== undefined) printError(error || category);
  return conclude(category, result);
}

/** Returns the exit status. A model's code has a value and logs too, so its result is always JSON. */
export function printCode(result: CodeResult): number {
  process.stdout.write(`${JSON.stringify(reportOf(result))}\n`);
  return statusOfCategory(result.category);
}
