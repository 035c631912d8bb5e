import type { LogLevel } from "../../session/code-protocol.js";

export type Log = (level: LogLevel, text: string) => void;

export function createConsole(log: Log): object {
  const method =
    (level: LogLevel) =>
    (...values: unknown[]) =>
      log(level, values.map(String).join(" "));
  return {
    log: method("log"),
    info: method("info"),
    warn: method("warn"),
    error: method("error"),
    debug: method("debug"),
  };
}
