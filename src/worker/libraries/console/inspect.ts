// A value as Node's `util.inspect` shows it. The package node-inspect-extracted will not do: it calls a
// settled promise pending, lists every key of a huge array, and takes three times as long to load.
import { fitsOneLine, inColumns } from "./layout.js";
import { type Shape, shapeOf, type Show } from "./shapes.js";
import { LINE_WIDTH, showKey, showString } from "./text.js";

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
/** An object with this many levels inside it never stands on one line. */
const CROWDED_LEVELS = 3;

interface Options {
  depth?: number | undefined;
  breakLength?: number | undefined;
}

class Inspection implements Show {
  readonly #depth: number;
  readonly #width: number;
  /** The objects that are being shown, outermost first. */
  readonly #open = new Set<object>();
  readonly #cycles = new Map<object, number>();
  #lastOpenedLevel = 0;

  constructor({ depth = 2, breakLength = LINE_WIDTH }: Options) {
    this.#depth = depth;
    this.#width = breakLength;
  }

  value(value: unknown): string {
    if (typeof value === "string") return showString(value, 2 * this.#open.size, this.#width);
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function" || (typeof value === "object" && value !== null)) {
      return this.#custom(value) ?? this.#object(value);
    }
    return Object.is(value, -0) ? "-0" : String(value);
  }

  member(owner: object, key: string | symbol): string {
    const slot: { value?: unknown; get?: unknown; set?: unknown } =
      Reflect.getOwnPropertyDescriptor(owner, key) ?? {};
    if (slot.get) return slot.set ? "[Getter/Setter]" : "[Getter]";
    return slot.set ? "[Setter]" : this.value(slot.value);
  }

  #indented(text: string): string {
    return text.replaceAll("\n", `\n${"  ".repeat(this.#open.size)}`);
  }

  #custom(value: object): string | undefined {
    const method: unknown = Reflect.get(value, CUSTOM);
    if (typeof method !== "function" || value.constructor?.prototype === value) return undefined;
    const depth = this.#depth - this.#open.size;
    const options = { depth, breakLength: this.#width, stylize: (text: string) => text };
    const shown: unknown = Reflect.apply(method, value, [depth, options, inspect]);
    if (shown === value) return undefined;
    return typeof shown === "string" ? this.#indented(shown) : this.value(shown);
  }

  #object(value: object): string {
    if (this.#open.has(value)) {
      if (!this.#cycles.has(value)) this.#cycles.set(value, this.#cycles.size + 1);
      return `[Circular *${this.#cycles.get(value)}]`;
    }
    const shape = shapeOf(value);
    const { name, keys, label = "", isList, items } = shape;
    const base = shape.base && this.#indented(shape.base);
    if (keys.length === 0 && (isList ? Reflect.get(value, "length") === 0 : !items)) {
      return base ?? label + (isList ? "[]" : "{}");
    }
    if (this.#open.size > this.#depth) return name.startsWith("[") ? name : `[${name}]`;

    this.#lastOpenedLevel = this.#open.size;
    this.#open.add(value);
    const entries = items?.(this) ?? [];
    for (const key of keys) {
      const isEnumerable = Reflect.getOwnPropertyDescriptor(value, key)?.enumerable;
      entries.push(`${showKey(key, isEnumerable)}: ${this.member(value, key)}`);
    }
    this.#open.delete(value);
    const reference = this.#cycles.has(value) ? `<ref *${this.#cycles.get(value)}>` : "";
    return this.#layOut(value, shape, [reference, base].filter(Boolean).join(" "), entries);
  }

  #layOut(value: object, { label = "", isList }: Shape, base: string, entries: string[]): string {
    const level = this.#open.size;
    const isNumeric = (_: string, index: number): boolean =>
      ["number", "bigint"].includes(typeof Reflect.getOwnPropertyDescriptor(value, index)?.value);
    const rows =
      isList && entries.length > 6
        ? inColumns(entries, 2 * level, entries.every(isNumeric))
        : entries;
    const opening = (base && `${base} `) + label + (isList ? "[" : "{");
    const closing = isList ? "]" : "}";
    const isOneLine =
      rows.length === entries.length &&
      this.#lastOpenedLevel - level < CROWDED_LEVELS &&
      !base.includes("\n") &&
      fitsOneLine(rows, 2 * level + base.length + label.length + 1, this.#width);
    if (isOneLine) return `${opening} ${rows.join(", ")} ${closing}`;
    const newLine = this.#indented("\n");
    return `${opening}${newLine}  ${rows.join(`,${newLine}  `)}${newLine}${closing}`;
  }
}

export function inspect(value: unknown, options: Options = {}): string {
  return new Inspection(options).value(value);
}
