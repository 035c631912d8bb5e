// Built-ins taken before the program runs. It may replace any global or prototype method, and the
// helpers must not notice, so the guest calls nothing by looking it up at the time of the call.

export const { parse, stringify } = JSON;
export const { isArray } = Array;
export const { getPrototypeOf, hasOwn, keys, setPrototypeOf } = Object;
export const { apply, defineProperty, get, getOwnPropertyDescriptor, has } = Reflect;
export const { fromCharCode } = String;
export const { trunc } = Math;
export const { isFinite } = Number;
export const { iterator: ITERATOR } = Symbol;
export const NativeError = Error;
export const NativePromise = Promise;
export const NativeProxy = Proxy;
export const NativeSyntaxError = SyntaxError;
export const NativeTypeError = TypeError;
export const NativeUint8Array = Uint8Array;

function uncurry<This, Args extends unknown[], Result>(
  method: (this: This, ...args: Args) => Result,
): (self: This, ...args: Args) => Result {
  return Function.prototype.call.bind(method);
}

/* oxlint-disable typescript/unbound-method -- each is given its receiver by `uncurry` */
type Method<Args extends unknown[], Result> = (self: string, ...args: Args) => Result;
export const charCodeAt: Method<[number], number> = uncurry(String.prototype.charCodeAt);
export const indexOf: Method<[string, number?], number> = uncurry(String.prototype.indexOf);
export const slice: Method<[number, number?], string> = uncurry(String.prototype.slice);
export const toLowerCase: Method<[], string> = uncurry(String.prototype.toLowerCase);
export const toWellFormed: Method<[], string> = uncurry(String.prototype.toWellFormed);
export const weakSetAdd = uncurry<WeakSet<object>, [object], unknown>(WeakSet.prototype.add);
export const weakSetHas = uncurry<WeakSet<object>, [object], boolean>(WeakSet.prototype.has);
export const setForEach: <Item>(set: Set<Item>, visit: (item: Item) => void) => void = uncurry(
  Set.prototype.forEach,
);
const exec = uncurry<RegExp, [string], RegExpExecArray | null>(RegExp.prototype.exec);
/* oxlint-enable typescript/unbound-method */

export function matches(pattern: RegExp, text: string): boolean {
  return exec(pattern, text) !== null;
}

export function firstMatch(pattern: RegExp, text: string): string | undefined {
  return exec(pattern, text)?.[0];
}

/** The language's own conversion. Unlike `String()`, it throws for a symbol. */
export function toText(value: unknown): string {
  // oxlint-disable-next-line typescript/restrict-template-expressions -- the conversion is the point
  return `${value}`;
}

export function isObject(value: unknown): value is Record<PropertyKey, unknown> {
  return typeof value === "object" && value !== null;
}

/** A table with no prototype, so that no setter of the program's can see into it. */
export function table<Value>(): Record<string | number, Value | undefined> {
  const empty: Record<string | number, Value | undefined> = {};
  setPrototypeOf(empty, null);
  return empty;
}
