// How a value crosses into or out of a cell: as JSON, with any bytes beside it. Both the cell and the
// application run this file. It encodes with built-ins that it took at the start, since a program
// may replace any of them.

/**
 * `lossy` is `JSON.stringify`. The others refuse whatever JSON would lose. Of those, `bytes` also
 * carries a `Uint8Array`, and `binary` every view and buffer.
 */
export type ValueRules = "lossy" | "json" | "bytes" | "binary";

export interface Platform {
  toBase64(bytes: Uint8Array): string;
  fromBase64(text: string): Uint8Array<ArrayBuffer>;
  /** Gives what to write in place of an object, before `toJSON` is called on any of its members. */
  prepare(holder: object, room: Room): object;
}

/** One object can stand in a value many times, so its text can be far larger than the value is. */
export interface Room {
  length: number;
  objects: number;
  depth: number;
  exceed(what: "length" | "objects"): never;
}

const { parse, stringify } = JSON;
const { assign, defineProperty, getPrototypeOf, hasOwn, keys: keysOf, setPrototypeOf } = Object;
const { getOwnPropertyDescriptor, getOwnPropertyNames } = Object;
const { apply, get } = Reflect;
const { isArray } = Array;
const { isFinite } = Number;
const { toStringTag } = Symbol;
const isView = ArrayBuffer.isView.bind(ArrayBuffer);
const Native = { ArrayBuffer, Date, Error, Map, Number, Promise, Set, TypeError, Uint8Array };
const OBJECT_PROTOTYPE = Object.prototype;
const [toTag, slice] = [get(OBJECT_PROTOTYPE, "toString"), get(String.prototype, "slice")];

const table = <Value>(entries: Record<string, Value> = {}): Record<string, Value | undefined> =>
  setPrototypeOf(entries, null);

const IS_PLAIN = table({
  Object: true,
  String: true,
  Number: true,
  Boolean: true,
  Arguments: true,
});
const ADVICE = table({
  Map: "Convert it with Object.fromEntries(map) or [...map].",
  Set: "Convert it with [...set].",
  Promise: "Await it first, with Promise.all for an array of promises.",
  BigInt: "Convert it with String(n) or Number(n).",
  Uint8Array: "Convert it to text, such as base64.",
});

const kindOf = (value: unknown): string =>
  apply(slice, apply(toTag, value, []), ["[object ".length, -1]);

function describeStep(key: string): string {
  if (/^[A-Za-z_$][\w$]*$/.test(key)) return `.${key}`;
  return `[${/^\d+$/.test(key) ? key : stringify(key)}]`;
}

function isPlain(value: object): boolean {
  if (isArray(value)) return true;
  if (getPrototypeOf(value) === OBJECT_PROTOTYPE && !(toStringTag in value)) return true;
  if (value instanceof Native.Map || value instanceof Native.Set) return false;
  if (IS_PLAIN[kindOf(value)]) return true;
  // An object of a class that names itself is as good as any other, if it has fields to show.
  return !isView(value) && !(value instanceof Native.Promise) && keysOf(value).length > 0;
}

/** JSON writes `{}` for an object of a class that keeps its fields private. */
function hasOnlyGetters(value: object): boolean {
  const prototype: object | null = getPrototypeOf(value);
  if (prototype === OBJECT_PROTOTYPE || !prototype || isArray(value)) return false;
  if (keysOf(value).length > 0) return false;
  const names = getOwnPropertyNames(prototype);
  for (let index = 0, name; (name = names[index]) !== undefined; index++) {
    if (name !== "__proto__" && hasOwn(getOwnPropertyDescriptor(prototype, name) ?? {}, "get")) {
      return true;
    }
  }
  return false;
}

/** What JSON would lose of a value, if anything. `held` is the value before `toJSON`. */
function lossOf(value: unknown, held: unknown): string | undefined {
  const type = typeof value;
  if (type === "string" || type === "boolean" || type === "undefined") return undefined;
  if (value === null) return held instanceof Native.Date ? "an invalid Date" : undefined;
  if (typeof value === "number" || value instanceof Native.Number) {
    return isFinite(+value) ? undefined : `${+value}`;
  }
  if (typeof value === "object" && isPlain(value)) {
    return hasOnlyGetters(value) ? "an object that has only getters" : undefined;
  }
  const kind = kindOf(value);
  return `${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}`;
}

function bytesOf(held: unknown, rules: ValueRules): Uint8Array | undefined {
  if (held instanceof Native.Uint8Array) return held;
  if (rules !== "binary") return undefined;
  if (held instanceof Native.ArrayBuffer) return new Native.Uint8Array(held);
  return isView(held)
    ? new Native.Uint8Array(held.buffer, held.byteOffset, held.byteLength)
    : undefined;
}

/** The fewest characters that a value takes, apart from its members. */
function leastLength(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value === "number" && isFinite(value)) return `${value}`.length;
  return isArray(value) ? value.length : 1;
}

/** One value on its way to text. */
class Encoding {
  byteLines = "";
  readonly #rules: ValueRules;
  readonly #platform: Platform;
  readonly #subject: string;
  readonly #room: Room;
  /** At each depth, the open object as it was given and as it is written, and the latest key. */
  readonly #given = table<object>();
  readonly #written = table<object>();
  readonly #keys = table<string>();
  #depth = 0;

  constructor(rules: ValueRules, platform: Platform, subject: string, room: Room) {
    this.#rules = rules;
    this.#platform = platform;
    this.#subject = subject;
    this.#room = { ...room };
  }

  replace(holder: Record<string, unknown>, key: string, value: unknown): unknown {
    while (this.#depth > 0 && this.#written[this.#depth - 1] !== holder) this.#depth--;
    this.#keys[this.#depth] = key;
    if (value === undefined) return value;
    this.#spend(leastLength(value) + (isArray(holder) ? 0 : key.length));
    if (this.#rules === "lossy") {
      return typeof value === "object" && value !== null ? this.#enter(value, value) : value;
    }
    const held = typeof value === "object" ? holder[key] : value;
    const bytes = bytesOf(held, this.#rules);
    if (bytes) return this.#addBytes(bytes, held instanceof Native.ArrayBuffer);
    if (value instanceof Native.Error) {
      return this.#enter(value, assign({ name: value.name, message: value.message }, value));
    }
    const loss = lossOf(value, held);
    if (loss) this.#refuse(loss, ADVICE[kindOf(value)]);
    return typeof value === "object" && value !== null ? this.#enter(value, value) : value;
  }

  prepare(holder: object): object {
    return this.#platform.prepare(holder, this.#room);
  }

  #enter(given: object, written: object): object {
    if (--this.#room.objects < 0) this.#room.exceed("objects");
    for (let depth = 0; depth < this.#depth; depth++) {
      if (this.#given[depth] !== given) continue;
      // `JSON.stringify` then refuses it in its own words.
      if (this.#rules === "lossy") return this.#written[depth] ?? given;
      this.#refuse("a circular reference");
    }
    if (this.#depth >= this.#room.depth) {
      throw new Native.TypeError(`${this.#subject} is nested over ${this.#depth} levels deep.`);
    }
    this.#given[this.#depth] = given;
    return (this.#written[this.#depth++] = this.prepare(written));
  }

  #addBytes(bytes: Uint8Array, isBuffer: boolean): null {
    this.#spend((bytes.length * 4) / 3);
    if (this.#rules === "json") this.#refuse("a Uint8Array", ADVICE.Uint8Array);
    const place = this.#path((key) => `,${stringify(key)}`);
    this.#spend(place.length);
    this.byteLines += `\n[${stringify(this.#platform.toBase64(bytes))},${isBuffer}${place}]`;
    return null;
  }

  #spend(length: number): void {
    if ((this.#room.length -= length) < 0) this.#room.exceed("length");
  }

  #path(describe: (key: string) => string): string {
    let path = "";
    for (let depth = 1; depth <= this.#depth; depth++) path += describe(this.#keys[depth] ?? "");
    return path;
  }

  #refuse(loss: string, advice?: string): never {
    const place = this.#subject + this.#path(describeStep);
    const message = `${place} is ${loss}, which JSON cannot hold.`;
    throw new Native.TypeError(advice ? `${message} ${advice}` : message);
  }
}

export class ValueCodec {
  readonly #rules: ValueRules;
  readonly #platform: Platform;

  constructor(rules: ValueRules, platform: Platform) {
    this.#rules = rules;
    this.#platform = platform;
  }

  /**
   * The value's JSON, or nothing for `undefined`, and then a line for each run of bytes, with its
   * place. A `TypeError` names the place of what cannot cross, starting from `subject`.
   */
  encode(whole: unknown, subject: string, room: Room): string {
    const encoding = new Encoding(this.#rules, this.#platform, subject, room);
    const json: string | undefined = stringify(
      get(encoding.prepare([whole]), 0),
      function (this: Record<string, unknown>, key: string, value: unknown) {
        return encoding.replace(this, key, value);
      },
    );
    return (json ?? "") + encoding.byteLines;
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
        [holder, key] = [get(holder, key), next];
      }
      const bytes = this.#platform.fromBase64(digits);
      defineProperty(holder, key, { value: isBuffer ? bytes.buffer : bytes });
    }
    return top.value;
  }
}
