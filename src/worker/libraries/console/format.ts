// One console line from its arguments, as Node's `util.format` writes it.
import { inspect } from "./inspect.js";
import { withoutOwnFrames } from "./text.js";

const BUILT_IN = /\{ \[native code\] \}$/;

function hasWrittenToString(value: object): boolean {
  return [Reflect.get(value, "toString"), Reflect.get(value, Symbol.toPrimitive)].some(
    (method) =>
      typeof method === "function" && !BUILT_IN.test(Function.prototype.toString.call(method)),
  );
}

function asString(value: unknown): string {
  if (typeof value === "number" || typeof value === "bigint") return inspect(value);
  const isData = typeof value === "object" && value !== null && !hasWrittenToString(value);
  return isData ? inspect(value, { depth: 0 }) : withoutOwnFrames(String(value));
}

function asJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "undefined";
  } catch (error) {
    if (error instanceof TypeError && error.message.includes("circular")) return "[Circular]";
    throw error;
  }
}

const asNumber = (value: unknown, convert: (value: unknown) => number): string =>
  inspect(typeof value === "symbol" ? NaN : convert(value));

const CONVERSIONS: Record<string, (value: unknown) => string> = {
  "%s": asString,
  "%d": (value) => (typeof value === "bigint" ? `${value}n` : asNumber(value, Number)),
  "%i": (value) =>
    // oxlint-disable-next-line radix -- Node reads "0x10" as 16 here
    typeof value === "bigint" ? `${value}n` : asNumber(value, (given) => parseInt(String(given))),
  "%f": (value) => asNumber(value, (given) => parseFloat(String(given))),
  "%j": asJson,
  "%o": (value) => inspect(value, { depth: 4 }),
  "%O": (value) => inspect(value),
  "%c": () => "",
};

export function format(values: unknown[]): string {
  const [first] = values;
  const words: string[] = [];
  let next = 0;
  if (typeof first === "string" && values.length > 1) {
    next = 1;
    const fill = (mark: string): string => {
      if (mark === "%%") return "%";
      return next < values.length ? (CONVERSIONS[mark]?.(values[next++]) ?? mark) : mark;
    };
    words.push(withoutOwnFrames(first).replace(/%[sdifjoOc%]/g, fill));
  }
  for (const value of values.slice(next)) {
    words.push(typeof value === "string" ? withoutOwnFrames(value) : inspect(value));
  }
  return words.join(" ");
}
