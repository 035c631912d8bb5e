// All of `console`, for a cell that logs more than strings and numbers.
import type { LogLevel } from "../../backend/code-protocol.js";
import type { Console, Log } from "../guest/helpers/console.js";
import { format } from "./console/format.js";
import { inspect } from "./console/inspect.js";
import { drawTable } from "./console/table.js";

export default (log: Log, now: () => number): Console => {
  const counts = new Map<string, number>();
  const starts = new Map<string, number>();
  let indent = "";

  const print = (level: LogLevel, text: string): void =>
    log(level, indent ? indent + text.replaceAll("\n", `\n${indent}`) : text);
  const printing =
    (level: LogLevel) =>
    (...values: unknown[]) =>
      print(level, format(values));

  function timeLog(label: unknown = "default", ...values: unknown[]): void {
    const name = String(label);
    const start = starts.get(name);
    if (start === undefined) print("warn", `No such label '${name}' for a console timer`);
    else print("log", format(["%s: %dms", name, (now() - start).toFixed(1), ...values]));
  }

  return {
    log: printing("log"),
    info: printing("info"),
    warn: printing("warn"),
    error: printing("error"),
    debug: printing("debug"),
    assert(holds, ...values) {
      if (holds) return;
      if (typeof values[0] === "string") values[0] = `Assertion failed: ${values[0]}`;
      else values.unshift("Assertion failed");
      print("warn", format(values));
    },
    count(label = "default") {
      const name = String(label);
      const count = (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      print("log", `${name}: ${count}`);
    },
    countReset: (label = "default") => void counts.delete(String(label)),
    dir(value, options) {
      const { depth } = Object(options);
      print("log", inspect(value, { depth: depth === null ? Infinity : depth }));
    },
    group(...values) {
      if (values.length > 0) print("log", format(values));
      indent += "  ";
    },
    groupEnd: () => void (indent = indent.slice(2)),
    table: (data, columns) =>
      print("log", typeof data === "object" && data ? drawTable(data, columns) : format([data])),
    time: (label = "default") => void starts.set(String(label), now()),
    timeEnd(label = "default") {
      timeLog(label);
      starts.delete(String(label));
    },
    timeLog,
    trace(...values) {
      const frames = String(new Error().stack).replace(/^.*/, "");
      print("error", format([(values.length > 0 ? `Trace: ${format(values)}` : "Trace") + frames]));
    },
  };
};
