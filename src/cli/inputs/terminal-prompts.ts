import { openSync } from "node:fs";
import { createInterface } from "node:readline";
import { isatty, ReadStream } from "node:tty";
import type { Prompt } from "../../codex/driver/prompts.js";
import { visibleLine, visibleText } from "../../plumbing/terminal.js";

/** Stdin may be carrying the reference, so the answer is read from the terminal itself. */
function openTerminal(): ReadStream | undefined {
  try {
    return isatty(2) ? new ReadStream(openSync("/dev/tty", "r")) : undefined;
  } catch {
    return undefined;
  }
}

export async function confirm(question: string, input: NodeJS.ReadableStream): Promise<boolean> {
  process.stderr.write(`${visibleLine(question)} [y/N] `);
  using lines = createInterface(input);
  const { value: answer } = await lines[Symbol.asyncIterator]().next();
  return /^y(es)?$/i.test(String(answer).trim());
}

async function ask(question: string, details: Record<string, unknown>): Promise<boolean> {
  const lines = Object.entries(details).flatMap(([name, value]) =>
    value ? [`\n  ${name}: ${JSON.stringify(value)}`] : [],
  );
  console.error(visibleText(`The program asks to ${question}:${lines.join("")}`));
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
