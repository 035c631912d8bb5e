// One run as the terminal sees it: output on stdout, the rest on stderr, and Ctrl-C to cancel.
import type { Attestation } from "../contract/attestation.js";
import type { OutputItem } from "../contract/cell.js";
import { messageOf } from "../contract/errors.js";
import type { RunOptions, RunResult } from "../contract/session.js";
import { statusOfCategory, warn } from "./exit.js";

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

export function printAttested(
  output: OutputItem[],
  attestation: Attestation | null,
  isJson = false,
) {
  if (isJson) process.stdout.write(`${JSON.stringify({ output, attestation })}\n`);
  else if (attestation) process.stderr.write(`${JSON.stringify(attestation)}\n`);
}

/** Returns the exit status. */
export function printRaw({ output, category, error }: RunResult, isJson = false): number {
  if (isJson) process.stdout.write(`${JSON.stringify({ output, category, error })}\n`);
  else if (error !== undefined) process.stderr.write(`${error || category}\n`);
  return statusOfCategory(category);
}
