// The globals of a framework's code, which gets none of the cell's own helpers.
import type { Dialect, DialectLink, LogLevel } from "../../../backend/code-protocol.js";
import type { Log } from "../../guest/web.js";
import { textOf } from "./errors.js";

const PRINTING: Record<string, LogLevel> = {
  log: "log",
  info: "info",
  warn: "warn",
  error: "error",
  debug: "debug",
  dir: "log",
  table: "log",
  trace: "log",
};
const SILENT = ["assert", "count", "group", "groupEnd", "time", "timeEnd", "timeLog"];

export function defineDialectGlobals(
  dialect: Dialect,
  call: DialectLink["call"],
  log: Log,
  guard: DialectLink["define"],
): void {
  const define: DialectLink["define"] = (name, value) => {
    guard(name, value);
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  };
  const captureConsole: DialectLink["captureConsole"] = (show) => {
    const word = (value: unknown) =>
      textOf(() => show(value)) ?? textOf(() => String(value)) ?? "[object Object]";
    const printing = Object.entries(PRINTING).map(([method, level]) => [
      method,
      (...values: unknown[]) => log(level, values.map(word).join(" ")),
    ]);
    define(
      "console",
      Object.fromEntries([...printing, ...SILENT.map((method) => [method, () => {}])]),
    );
  };
  // oxlint-disable-next-line typescript/no-implied-eval -- it is the source of an adapter's own function
  Function(`return ${dialect.defineGlobals}`)()(
    { call, define, captureConsole } satisfies DialectLink,
    dialect.names,
  );
}
