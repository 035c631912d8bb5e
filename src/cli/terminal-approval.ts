import { openSync } from "node:fs";
import { createInterface } from "node:readline";
import { isatty, ReadStream } from "node:tty";
import type { Approve } from "../codex/approvals.js";
import { visibleJson } from "../plumbing/terminal.js";

/** Stdin may be carrying the reference, so the answer is read from the terminal itself. */
function openTerminal(): ReadStream | undefined {
  try {
    return isatty(2) ? new ReadStream(openSync("/dev/tty", "r")) : undefined;
  } catch {
    return undefined;
  }
}

async function ask(question: string, details: Record<string, unknown>): Promise<boolean> {
  const lines = Object.entries(details).flatMap(([name, value]) =>
    value ? [`  ${name}: ${visibleJson(value)}\n`] : [],
  );
  process.stderr.write(`The program asks to ${question}:\n${lines.join("")}`);
  const terminal = openTerminal();
  if (!terminal) {
    process.stderr.write("Declined: there is no terminal to ask.\n");
    return false;
  }
  process.stderr.write("Allow it? [y/N] ");
  const { value: answer } = await createInterface(terminal)[Symbol.asyncIterator]().next();
  terminal.destroy();
  return /^y(es)?$/i.test(String(answer).trim());
}

/** Asks one question at a time. */
export function terminalApproval(): Approve {
  let last = Promise.resolve(false);
  return (question, details) => (last = last.then(() => ask(question, details)));
}
