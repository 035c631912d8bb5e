// What each kind of object shows in a console line, before its entries are laid out.
import { MOST_ITEMS } from "./layout.js";
import { counted, withoutOwnFrames } from "./text.js";

/** Listing the keys of a longer array could take all of the cell's memory. */
const MOST_INDEXES_SEARCHED = 10_000;
/** A proxy's chain of prototypes need not end. */
const MOST_PROTOTYPES = 1000;
const INDEX = /^(0|[1-9]\d*)$/;
const BOXES = [Number, String, Boolean, BigInt, Symbol];

/** What the web's objects show. Their state is behind getters, so they would look empty. */
const WEB_FIELDS = new Map(
  Object.entries({
    URL: "href origin protocol username password host hostname port pathname search searchParams hash",
    TextEncoder: "encoding",
    TextDecoder: "encoding fatal ignoreBOM",
    CryptoKey: "type extractable algorithm usages",
    Event: "type defaultPrevented cancelable timeStamp",
    AbortController: "signal",
    AbortSignal: "aborted",
  }),
);

type Key = string | symbol;

export interface Shape {
  /** Such as `Object`, or `Foo [tag]`. */
  name: string;
  keys: Key[];
  /** What stands for the object itself, if it is a function, an error, a date or the like. */
  base?: string;
  /** What comes before the opening bracket. */
  label?: string;
  isList?: boolean;
  items?: (show: Show) => string[];
}

export interface Show {
  value(value: unknown): string;
  member(owner: object, key: Key): string;
}

function constructorNameOf(value: object): string | undefined {
  let owner: object | null = value;
  for (
    let step = 0;
    owner && step < MOST_PROTOTYPES;
    step++, owner = Reflect.getPrototypeOf(owner)
  ) {
    const maker: unknown = Reflect.getOwnPropertyDescriptor(owner, "constructor")?.value;
    if (typeof maker !== "function" || !maker.name) continue;
    if (Object.prototype.isPrototypeOf.call(maker.prototype ?? {}, value)) return maker.name;
  }
  return undefined;
}

const isEnumerable = (owner: object, key: Key): boolean =>
  Object.prototype.propertyIsEnumerable.call(owner, key);

function keysOf(value: object): Key[] {
  const symbols = Object.getOwnPropertySymbols(value).filter((key) => isEnumerable(value, key));
  return [...Object.keys(value), ...symbols];
}

function namedKeysOf(list: object & { length: number }): Key[] {
  if (list.length > MOST_INDEXES_SEARCHED) return [];
  return keysOf(list).filter((key) => typeof key === "symbol" || !INDEX.test(key));
}

const withRest = (shown: string[], left: number): string[] =>
  left > 0 ? [...shown, `... ${counted(left, "more item")}`] : shown;

function listItems(list: object & { length: number }, show: Show): string[] {
  const shown: string[] = [];
  let indexes: number[] | undefined;
  let index = 0;
  while (index < list.length && shown.length < MOST_ITEMS) {
    if (Object.hasOwn(list, index)) {
      shown.push(show.member(list, String(index++)));
      continue;
    }
    const hole = index;
    indexes ??= Object.keys(list).flatMap((key) => (INDEX.test(key) ? [Number(key)] : []));
    index = indexes.find((taken) => taken > hole) ?? list.length;
    shown.push(`<${counted(index - hole, "empty item")}>`);
  }
  return withRest(shown, list.length - index);
}

function functionBase(value: Function, kind = "Function"): string {
  const name: unknown = value.name;
  const known = typeof name === "string" && name ? name : undefined;
  if (!/^class\b[^(]/.test(Function.prototype.toString.call(value))) {
    return known ? `[${kind}: ${known}]` : `[${kind} (anonymous)]`;
  }
  const parent: unknown = Object.getPrototypeOf(value)?.name;
  const heritage = typeof parent === "string" && parent ? ` extends ${parent}` : "";
  return `[class ${known ?? "(anonymous)"}${heritage}]`;
}

function errorShape(error: Error, name: string): Shape {
  const { stack, name: given }: { stack?: unknown; name: unknown } = error;
  let text = withoutOwnFrames(
    typeof stack === "string" && stack ? stack : Error.prototype.toString.call(error),
  );
  const isRepeated = (key: Key): boolean =>
    (key === "name" || key === "message" || key === "stack") &&
    (key === "stack" || (typeof error[key] === "string" && text.includes(error[key])));
  const keys = keysOf(error).filter((key) => !isRepeated(key));
  for (const key of ["cause", "errors"]) {
    if (Object.hasOwn(error, key) && !keys.includes(key)) keys.push(key);
  }
  // A subclass that set no name is still shown as itself.
  const heading = /^[^:\n]*/.exec(text)?.[0];
  if (heading === given && heading?.endsWith("Error")) {
    text = (name.includes(heading) ? name : `${name} [${heading}]`) + text.slice(heading.length);
  }
  return { name, keys, base: text.includes("\n    at ") ? text : `[${text}]` };
}

function bufferItems(buffer: ArrayBuffer): string[] {
  const { byteLength, detached } = buffer;
  if (detached) return ["(detached)", "[byteLength]: 0"];
  const head = new Uint8Array(buffer, 0, Math.min(byteLength, MOST_ITEMS));
  const hex = Array.from(head, (byte) => byte.toString(16).padStart(2, "0"));
  if (byteLength > MOST_ITEMS) hex.push(`... ${counted(byteLength - MOST_ITEMS, "more byte")}`);
  return [`[Uint8Contents]: <${hex.join(" ")}>`, `[byteLength]: ${byteLength}`];
}

function isList(value: object): value is object & { length: number } {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView));
}

/** An object can inherit from `Map` without being one, and then has no size to show. */
function isReal<Kind extends object>(
  value: object,
  Maker: Function & { prototype: Kind },
  probe: string,
): value is Kind {
  if (!(value instanceof Maker)) return false;
  try {
    const member: unknown = Reflect.get(Maker.prototype, probe, value);
    if (typeof member === "function") Reflect.apply(member, value, []);
    return true;
  } catch {
    return false;
  }
}

export function shapeOf(value: object): Shape {
  const kind = constructorNameOf(value);
  const tag: unknown = Reflect.get(value, Symbol.toStringTag);
  const showsTag =
    typeof tag === "string" &&
    tag &&
    !kind?.includes(tag) &&
    !isEnumerable(value, Symbol.toStringTag);
  const named = (size = "", fallback = "Object"): string =>
    (kind ? kind + size : `[${fallback + size}: null prototype]`) + (showsTag ? ` [${tag}]` : "");
  const name = named();

  if (isList(value)) {
    const label = name === "Array" ? "" : `${named(`(${value.length})`, "Array")} `;
    const items = (show: Show) => listItems(value, show);
    return { name, label, isList: true, keys: namedKeysOf(value), items };
  }
  if (value instanceof Error) return errorShape(value, name);
  const keys = keysOf(value);
  const holding = (items: (show: Show) => string[], size = ""): Shape => ({
    name,
    keys,
    label: `${named(size)} `,
    items,
  });
  if (isReal(value, Map, "size") || isReal(value, Set, "size")) {
    const { size } = value;
    const items = (show: Show): string[] => {
      const entry = ([key, member]: [unknown, unknown]): string =>
        value instanceof Map ? `${show.value(key)} => ${show.value(member)}` : show.value(key);
      const first = Iterator.from<[unknown, unknown]>(value.entries()).take(MOST_ITEMS);
      return withRest(Array.from(first, entry), size - MOST_ITEMS);
    };
    return size > 0 ? holding(items, `(${size})`) : { name, keys, label: `${named("(0)")} ` };
  }
  const isInstance = typeof tag === "string" && !Object.hasOwn(value, Symbol.toStringTag);
  const fields = isInstance ? WEB_FIELDS.get(tag)?.split(" ") : undefined;
  if (fields) {
    return holding((show) => fields.map((key) => `${key}: ${show.value(Reflect.get(value, key))}`));
  }
  if (isInstance && tag === "URLSearchParams" && Reflect.get(value, "size") > 0) {
    const pairs: unknown[][] = Array.from(Object(value));
    return holding((show) =>
      pairs.map((pair) => pair.map((part) => show.value(part)).join(" => ")),
    );
  }
  if (typeof value === "function") return { name, keys, base: functionBase(value, kind) };
  if (isReal(value, RegExp, "source")) return { name, keys, base: String(value) };
  if (isReal(value, Date, "getTime")) return { name, keys, base: value.toJSON() ?? "Invalid Date" };
  if (isReal(value, ArrayBuffer, "byteLength")) return holding(() => bufferItems(value));
  if (value instanceof Promise) return holding(() => ["<state unknown>"]);
  if (value instanceof WeakMap || value instanceof WeakSet || value instanceof Iterator) {
    return holding(() => ["<items unknown>"]);
  }
  if (BOXES.some((box: Function) => isReal(value, box, "valueOf"))) {
    return holding((show) => [show.value(value.valueOf())]);
  }
  return { name, keys, label: name === "Object" ? "" : `${name} ` };
}
