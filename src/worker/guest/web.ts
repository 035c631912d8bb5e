import type { LogLevel } from "../../session/code-protocol.js";
import type { Link } from "./link.js";
import type { Timers } from "./timers.js";

export type Log = (level: LogLevel, text: string) => void;

/** The descriptors of the web globals. They are laid over Codex's, so one may replace `setTimeout`. */
export function webGlobals(_link: Link, timers: Timers, log: Log): PropertyDescriptorMap {
  const method =
    (level: LogLevel) =>
    (...values: unknown[]) =>
      log(level, values.map(String).join(" "));
  const value = {
    log: method("log"),
    info: method("info"),
    warn: method("warn"),
    error: method("error"),
    debug: method("debug"),
  };
  const plain = { writable: true, configurable: true };
  const setTimeout = (callback: (...args: unknown[]) => void, ms: unknown, ...args: unknown[]) =>
    timers.globals.setTimeout(() => callback(...args), ms);
  return {
    console: { ...plain, value },
    global: { ...plain, value: globalThis },
    setTimeout: { ...plain, value: setTimeout },
    clearTimeout: { ...plain, value: timers.globals.clearTimeout },
  };
}
