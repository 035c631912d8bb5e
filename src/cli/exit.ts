import { isRefusal } from "../contract/categories.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { visibleLine, visibleText } from "../plumbing/terminal.js";

export const Exit = {
  completed: 0,
  failed: 1,
  usage: 2,
  refused: 3,
  unknown: 4,
  paused: 5,
} as const;

/** A mistake in how a command was called. */
export class UsageError extends Error {}

export function statusOfCategory(category: string): number {
  if (category === "completed") return Exit.completed;
  return isRefusal(category) ? Exit.refused : Exit.failed;
}

export const UNCHECKED_APPROVALS = "approvals cannot be checked";

/** A line of ours on stdout. Not the console, which a tools module turns to stderr. */
export function say(line: string): void {
  process.stdout.write(`${visibleLine(line)}\n`);
}

export function warn(message: string): void {
  console.error(`sealrun: ${visibleText(message)}`);
}

/** For an error that is not in our words, and so must not begin as our messages do. */
export function printError(text: string): void {
  console.error(visibleText(text.trimEnd()).replace(/^sealrun:/, "  $&"));
}

/** Says what went wrong, with no stack, and returns the exit status. */
export function reportError(error: unknown): number {
  const code = error instanceof SealrunError ? error.code : undefined;
  const isUsage = error instanceof UsageError || code === "invalid_settings";
  warn(`${code && !isUsage ? `${code}: ` : ""}${messageOf(error)}`);
  if (isUsage) return Exit.usage;
  return code === "outcome_unknown" ? Exit.unknown : statusOfCategory(code ?? "host_failure");
}

/** Exits once the output is written, whatever a tools module has left open. */
export async function exitAfterOutput(status: number): Promise<never> {
  const streams = [process.stdout, process.stderr];
  await Promise.all(streams.map((stream) => new Promise((done) => stream.write("", done))));
  process.exit(status);
}
