import { openSync } from "node:fs";
import { createInterface } from "node:readline";
import { isatty, ReadStream } from "node:tty";
import type { Prompt } from "../../codex/driver/prompts.js";
import { mayShowInputs, visibleLine, visibleText } from "../../plumbing/terminal.js";
import { warn } from "../exit.js";

/** Stdin may be carrying the reference, so the answer is read from the terminal itself. */
function openTerminal(): ReadStream | undefined {
  try {
    return isatty(2) ? new ReadStream(openSync("/dev/tty", "r")) : undefined;
  } catch {
    return undefined;
  }
}

async function confirm(question: string, input: NodeJS.ReadableStream): Promise<boolean> {
  process.stderr.write(`${visibleLine(question)} [y/N] `);
  using lines = createInterface(input);
  const { value: answer } = await lines[Symbol.asyncIterator]().next();
  return /^y(es)?$/i.test(String(answer).trim());
}

/** Before a signature. Without a terminal there is nobody to ask, and the command itself is the consent. */
export async function mayProceed(question: string): Promise<boolean> {
  if (!isatty(0) || !isatty(2) || (await confirm(question, process.stdin))) return true;
  warn("nothing was signed");
  return false;
}

async function ask(question: string, details: Record<string, unknown>): Promise<boolean> {
  const lines = Object.entries(details).flatMap(([name, value]) =>
    value ? [`\n  ${name}: ${JSON.stringify(value)}`] : [],
  );
  const shown = mayShowInputs() ? `:${lines.join("")}` : ".";
  console.error(visibleText(`The program asks to ${question}${shown}`));
  const terminal = openTerminal();
  if (terminal) return await confirm("Allow it?", terminal).finally(() => terminal.destroy());
  console.error("Declined: there is no terminal to ask.");
  return false;
}

/** Asks one question at a time. */
export function terminalPrompt(): Prompt {
  let last = Promise.resolve(false);
  return (question, details) => (last = last.then(() => ask(question, details)));
}
