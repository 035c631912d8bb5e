// The cell's `console`. It prints strings and numbers itself, and leaves all else to its library.
import type { LogLevel } from "../../../backend/code-protocol.js";
import { apply, indexOf, matches, toText } from "../intrinsics.js";

export type Log = (level: LogLevel, text: string) => void;
export type Console = Record<string, ((...values: unknown[]) => void) | undefined>;

const HOLDS_STACK = /\n {4}at /;

function asPlainLine(values: unknown[]): string | undefined {
  let line = "";
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (typeof value === "string") {
      const mayBeFormat = index === 0 && values.length > 1 && indexOf(value, "%") >= 0;
      if (mayBeFormat || matches(HOLDS_STACK, value)) return undefined;
    } else if (typeof value !== "number") return undefined;
    line += (index > 0 ? " " : "") + (value === 0 && 1 / value < 0 ? "-0" : toText(value));
  }
  return line;
}

export function createConsole(log: Log, load: (log: Log) => Console): Console {
  // A library's "string" may be whatever a replaced built-in returned, and the engine would trust it.
  const logText: Log = (level, text) => log(level, toText(text));
  let full: Console | undefined;
  const viaLibrary =
    (name: string) =>
    (...values: unknown[]): void => {
      const method = (full ??= load(logText))[name];
      if (method) apply(method, undefined, values);
    };
  const printing =
    (level: LogLevel) =>
    (...values: unknown[]): void => {
      // Once the library is there, a group may be open.
      const line = full ? undefined : asPlainLine(values);
      if (line === undefined) apply(viaLibrary(level), undefined, values);
      else log(level, line);
    };
  return {
    log: printing("log"),
    info: printing("info"),
    warn: printing("warn"),
    error: printing("error"),
    debug: printing("debug"),
    assert: viaLibrary("assert"),
    count: viaLibrary("count"),
    countReset: viaLibrary("countReset"),
    dir: viaLibrary("dir"),
    group: viaLibrary("group"),
    groupCollapsed: viaLibrary("group"),
    groupEnd: viaLibrary("groupEnd"),
    table: viaLibrary("table"),
    time: viaLibrary("time"),
    timeEnd: viaLibrary("timeEnd"),
    timeLog: viaLibrary("timeLog"),
    trace: viaLibrary("trace"),
  };
}
