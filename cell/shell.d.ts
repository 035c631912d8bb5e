import type { ExecCommandInput } from "./codex.js";

type Word = string | number | bigint;

export interface Shell {
  /**
   * Runs a command to its end, and resolves to its stdout and stderr together. Each value becomes
   * one quoted word, and an array becomes one word for each element.
   */
  (template: TemplateStringsArray, ...values: (Word | readonly Word[])[]): Promise<string>;
  /** The same tag, with more options for `exec_command`. */
  with(options: Omit<ExecCommandInput, "cmd" | "yield_time_ms">): Shell;
}

export const sh: Shell;

/** A command ended with a status other than 0, or Codex cut its output. */
export class ShellError extends Error {
  private constructor();
  readonly command: string;
  readonly exitCode: number | undefined;
  readonly output: string;
  /** Whether part of `output` is missing. */
  readonly isCut: boolean;
}
