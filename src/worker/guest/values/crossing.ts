// How a value leaves a cell, as text or as JSON, under the cell's rules.
import { type Platform, ValueCodec, type ValueRules } from "../../../values/codec.js";
import { apply, defineProperty, get, isObject, NativeTypeError, toText } from "../intrinsics.js";
import type { ByteLimit, Link } from "../link.js";
import { withPlainBytes } from "./plain-bytes.js";
import { checkedJson, lossyJson } from "./text.js";

/** What `{}` takes. A value must fit in its cell's memory even with each repeated object counted. */
const OBJECT_BYTES = 56;
/** The application can then walk a value, and not run out of stack. */
const MAX_DEPTH = 1000;

const functionToString = get(Function.prototype, "toString");

/** Called before the program runs, once the byte methods are there. */
function platform(hasBuffer: () => boolean): Platform {
  const toBase64 = get(Uint8Array.prototype, "toBase64");
  const fromBase64 = get(Uint8Array, "fromBase64");
  return {
    toBase64: (bytes) => apply(toBase64, bytes, []),
    fromBase64: (text) => apply(fromBase64, undefined, [text]),
    prepare: (holder) => (hasBuffer() ? withPlainBytes(holder) : holder),
  };
}

export class Crossing {
  readonly #link: Link;
  readonly #codec: ValueCodec | undefined;

  /** Values are searched for Buffers only once `hasBuffer` says that there can be any. */
  constructor(link: Link, rules: ValueRules, hasBuffer: () => boolean) {
    this.#link = link;
    this.#codec = rules === "lossy" ? undefined : new ValueCodec(rules, platform(hasBuffer));
  }

  /** Empty for a value that has no JSON. Under the strict rules, only `undefined` has none. */
  encode(value: unknown, subject: string, limit: ByteLimit): string {
    const link = this.#link;
    if (!this.#codec) return lossyJson(value) ?? "";
    return this.#codec.encode(value, subject, {
      length: link.limits[limit],
      objects: (link.limits.memoryMb * 2 ** 20) / OBJECT_BYTES,
      depth: MAX_DEPTH,
      exceed: (what) => link.exceed(what === "length" ? limit : "memoryMb"),
    });
  }

  decode(text: string): unknown {
    return this.#codec?.decode(text);
  }

  asText(value: unknown): string {
    const isPrintable =
      !isObject(value) && typeof value !== "function" && typeof value !== "symbol";
    return isPrintable ? toText(value) : this.encode(value, "value", "outputBytes") || "undefined";
  }

  /** JSON that Codex can read. */
  asJson(value: unknown, subject: string, limit: ByteLimit): string {
    return checkedJson(this.encode(value, subject, limit) || undefined);
  }
}

/** A variable that is out of scope can have a helper's name, and would become the helper's source. */
export function refuseAsText(name: string, helper: unknown): void {
  if (typeof helper !== "function") return;
  function value(this: unknown): string {
    if (this !== helper) return apply(functionToString, this, []);
    throw new NativeTypeError(
      `${name} is a function of the sandbox, and cannot be used as text. Call it, or declare your own ${name} where this code can see it.`,
    );
  }
  // A web global is made on first use, by when the program may have put a `get` on every object.
  const descriptor = { __proto__: null, value, writable: true, configurable: true };
  defineProperty(helper, "toString", descriptor);
}
