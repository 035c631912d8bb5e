// What `runCode` and its cell say to each other. The cell imports this file, so it is only data.
import type { ValueRules } from "../values/codec.js";

export const LOG_LEVELS = ["log", "info", "warn", "error", "debug"] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

/**
 * Every text that such a cell emits starts with one of these, so the code cannot forge its outcome.
 * A console line starts with the index of its level.
 */
export const Tag = { output: "T", value: "V", error: "E" } as const;

export interface CodeError {
  name: string;
  message: string;
  /** Both count from 1, in the text that was given. They are absent if there is no such place. */
  line?: number;
  column?: number;
  /** It holds only frames of that text. */
  stack?: string;
  /** The thrown error's own `code`, if it had one. */
  code?: string;
}

/** How a framework's code differs from that of `runCode`. It gets none of the cell's helpers. */
export interface Dialect {
  /** A function body, one that may have types, or any form that `runCode` takes. */
  forms: "body" | "typed-body" | "any";
  values: ValueRules;
  /** The source of a function that is given a `DialectLink` and `names`, and defines the globals. */
  defineGlobals: string;
  names: string[];
  /** The web globals that it gets. */
  webGlobals: string[];
  /** Statements to run before the code. */
  prelude: string;
}

export interface DialectLink {
  /** `shownAs` names the tool in an error, if its entry of `names` does not. */
  call(index: number, input: unknown, shownAs?: string): Promise<unknown>;
  define(name: string, value: unknown): void;
  /** Defines `console`. A line is each argument as it is shown. */
  captureConsole(show: (value: unknown) => unknown): void;
}
