// How a value crosses into or out of `runCode`: as JSON, with its bytes beside it. Both the cell and
// the application run this file, so it uses only the language's built-ins.

/**
 * `exact` carries a `Uint8Array`, and refuses whatever JSON would lose. `json` is plain JSON.
 * `binary` carries every view and buffer, and refuses only a `Map` or a `Set`.
 */
export type ValueRules = "exact" | "json" | "binary";

export interface Base64 {
  encode(bytes: Uint8Array): string;
  decode(text: string): Uint8Array<ArrayBuffer>;
}

const { parse, stringify } = JSON;
const { defineProperty, hasOwn } = Object;

const PLAIN_KINDS = ["Object", "Array", "String", "Number", "Boolean", "Arguments"];
const ADVICE: Partial<Record<string, string>> = {
  Map: "Convert it with Object.fromEntries(map) or [...map].",
  Set: "Convert it with [...set].",
  Promise: "Await it first, with Promise.all for an array of promises.",
  BigInt: "Convert it with String(n) or Number(n).",
};

const kindOf = (value: unknown): string =>
  Object.prototype.toString.call(value).slice("[object ".length, -1);

function describePath(subject: string, keys: string[]): string {
  const steps = keys.map((key) =>
    /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${/^\d+$/.test(key) ? key : stringify(key)}]`,
  );
  return subject + steps.join("");
}

/** What is wrong with a value under these rules, if anything. `held` is the value before `toJSON`. */
function faultOf(value: unknown, held: unknown, rules: ValueRules): string | undefined {
  const type = typeof value;
  if (type === "string" || type === "boolean" || type === "undefined") return undefined;
  if (value === null) {
    return rules === "exact" && held instanceof Date ? "an invalid Date" : undefined;
  }
  if (typeof value === "number") {
    return rules === "exact" && !Number.isFinite(value) ? String(value) : undefined;
  }
  const kind = kindOf(value);
  // An object of a class that names itself is as good as any other, if it has fields to show.
  const isPlain =
    PLAIN_KINDS.includes(kind) ||
    (type === "object" &&
      !ArrayBuffer.isView(value) &&
      !(value instanceof Promise) &&
      Object.keys(Object(value)).length > 0);
  const isCollection = value instanceof Map || value instanceof Set;
  const isRefused = isCollection || (rules === "exact" && !isPlain);
  return isRefused ? `${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}` : undefined;
}

function bytesOf(held: unknown, rules: ValueRules): Uint8Array | undefined {
  if (held instanceof Uint8Array) return held;
  if (rules !== "binary") return undefined;
  if (held instanceof ArrayBuffer) return new Uint8Array(held);
  return ArrayBuffer.isView(held)
    ? new Uint8Array(held.buffer, held.byteOffset, held.byteLength)
    : undefined;
}

export class ValueCodec {
  readonly #rules: ValueRules;
  readonly #base64: Base64;

  constructor(rules: ValueRules, base64: Base64) {
    this.#rules = rules;
    this.#base64 = base64;
  }

  /**
   * The value's JSON, and then a line for each run of bytes, with its place. A `TypeError` names the
   * place of what cannot cross, starting from `subject`.
   */
  encode(whole: unknown, subject: string): string {
    const rules = this.#rules;
    if (rules === "json") return stringify(whole) ?? "";
    const holders: unknown[] = [];
    const keys: string[] = [];
    const errorFields = new Map<Error, object>(); // One copy of each, so that a cycle shows.
    let byteLines = "";
    const refuse = (fault: string, advice = ""): never => {
      const place = describePath(subject, keys.slice(1));
      throw new TypeError(`${place} is ${fault}, which JSON cannot hold. ${advice}`.trimEnd());
    };
    const base64 = this.#base64;

    function replace(this: Record<string, unknown>, key: string, value: unknown): unknown {
      while (holders.length > 0 && holders[holders.length - 1] !== this) holders.pop();
      keys.length = holders.length;
      keys.push(key);
      // A Buffer's `toJSON` has already replaced `value`.
      const held = typeof value === "object" ? this[key] : value;
      const bytes = bytesOf(held, rules);
      if (bytes) {
        const line = [base64.encode(bytes), held instanceof ArrayBuffer, ...keys.slice(1)];
        byteLines += `\n[${line.map((part) => stringify(part)).join()}]`;
        return null;
      }
      if (rules === "exact" && value instanceof Error) {
        const { name, message } = value;
        if (!errorFields.has(value)) {
          errorFields.set(value, Object.assign({ name, message }, value));
        }
        return replace.call(this, key, errorFields.get(value));
      }
      const fault = faultOf(value, held, rules);
      if (fault) refuse(fault, ADVICE[kindOf(value)]);
      if (typeof value !== "object" || value === null) return value;
      if (holders.includes(value)) refuse("a circular reference");
      holders.push(value);
      return value;
    }

    return (stringify(whole, replace) ?? "") + byteLines;
  }

  decode(text: string): unknown {
    const [json = "", ...byteLines] = text.split("\n");
    const top = { value: json === "" ? undefined : parse(json) };
    for (const line of byteLines) {
      const [digits, isBuffer, ...keys]: [string, boolean, ...string[]] = parse(line);
      let holder: object = top;
      let key = "value";
      for (const next of keys) {
        if (!hasOwn(holder, key)) {
          throw new TypeError("bytes were sent for a place that is not there");
        }
        [holder, key] = [Reflect.get(holder, key), next];
      }
      const bytes = this.#base64.decode(digits);
      defineProperty(holder, key, { value: isBuffer ? bytes.buffer : bytes });
    }
    return top.value;
  }
}
