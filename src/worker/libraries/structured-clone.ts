import type { WebHost, WebLibrary } from "../guest/web.js";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const BOXES = [Boolean, Number, String, BigInt];
const VIEWS = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float16Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
];
/** Their state is out of reach, so a copy would be an empty object. */
const OPAQUE =
  /^(Promise|Symbol|Weak(Map|Set|Ref)|FinalizationRegistry|(Async)?Generator|.* Iterator|Iterator Helper|Intl\..*|URL|URLSearchParams|Text(En|De)coder|CryptoKey|Abort(Controller|Signal)|Event(Target)?)$/;

const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

function define(owner: object, key: string, value: unknown, enumerable: boolean): void {
  Object.defineProperty(owner, key, { value, enumerable, writable: true, configurable: true });
}

function copyBuffer(buffer: ArrayBuffer): ArrayBuffer {
  const { byteLength, maxByteLength, resizable } = buffer;
  const copy = new ArrayBuffer(byteLength, resizable ? { maxByteLength } : undefined);
  new Uint8Array(copy).set(new Uint8Array(buffer));
  return copy;
}

function isOutOfBounds(view: ArrayBufferView): boolean {
  try {
    if (view instanceof DataView) Reflect.get(view, "byteLength");
    else Uint8Array.prototype.at.call(view, 0);
    return false;
  } catch {
    return true;
  }
}

/** As the standard converts the second argument. */
function transferList(options: unknown): object[] {
  if (options === undefined || options === null) return [];
  if (Object(options) !== options) throw new TypeError("structuredClone's options are no object");
  const { transfer = [] } = Object(options);
  const list = Object(transfer) === transfer ? [...transfer] : [undefined];
  if (list.every((item) => Object(item) === item)) return list;
  throw new TypeError("structuredClone's transfer must be a list of objects");
}

class Cloning {
  readonly #host: WebHost;
  readonly #copies = new Map<object, object>();

  constructor(host: WebHost) {
    this.#host = host;
  }

  refuse(what: string): never {
    throw new (this.#host.global("DOMException"))(`${what} could not be cloned.`, "DataCloneError");
  }

  clone(value: unknown): unknown {
    if (typeof value === "function" || typeof value === "symbol") this.refuse(String(value));
    if (typeof value !== "object" || value === null) return value;
    const known = this.#copies.get(value);
    if (known) return known;
    if (!this.#host.isCloneable(value)) this.refuse("#<Object>");
    const isPlain = Object.getPrototypeOf(value) === Object.prototype;
    const special = isPlain ? undefined : this.#start(value);
    const copy =
      special ?? (Array.isArray(value) ? Object.assign([], { length: value.length }) : {});
    this.#copies.set(value, copy);
    if (special) this.#fill(value, copy);
    else this.#copyProperties(value, copy);
    return copy;
  }

  #copyProperties(value: object, copy: object): void {
    for (const key of Object.keys(value)) {
      // An earlier getter may have deleted it.
      if (!Object.hasOwn(value, key)) continue;
      const member = this.clone(Reflect.get(value, key));
      if (key in copy) define(copy, key, member, true);
      else Reflect.set(copy, key, member);
    }
  }

  /** A copy without the members that could lead back to it. Undefined for an ordinary object. */
  #start(value: object): object | undefined {
    if (Array.isArray(value)) return undefined;
    if (value instanceof Date) return new Date(value);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof Error) return this.#startError(value);
    if (ArrayBuffer.isView(value)) return this.#copyView(value);
    if (value instanceof ArrayBuffer) {
      return value.detached ? this.refuse("A detached ArrayBuffer") : copyBuffer(value);
    }
    const box = BOXES.find((candidate) => value instanceof candidate);
    if (box) return Object(Reflect.apply(Reflect.get(box.prototype, "valueOf"), value, []));
    const tag = tagOf(value);
    return OPAQUE.test(tag) ? this.refuse(`#<${tag}>`) : undefined;
  }

  #startError(error: Error): Error {
    const { name, message, stack } = error;
    const Kind = ERRORS.find((candidate) => candidate.name === name) ?? Error;
    const copy =
      tagOf(error) === "DOMException"
        ? new (this.#host.global("DOMException"))(message, name)
        : new Kind(Reflect.getOwnPropertyDescriptor(error, "message")?.value);
    define(copy, "stack", typeof stack === "string" ? stack : undefined, false);
    return copy;
  }

  #copyView(view: ArrayBufferView): object {
    const buffer = this.clone(view.buffer);
    if (isOutOfBounds(view)) this.refuse("A view that is outside its buffer");
    const Kind = VIEWS.find((candidate) => view instanceof candidate);
    const length = view.byteLength / (Kind?.BYTES_PER_ELEMENT ?? 1);
    return Reflect.construct(Kind ?? DataView, [buffer, view.byteOffset, length]);
  }

  /** Each collection is read whole first, since a getter of a member may add to it. */
  #fill(value: object, copy: object): void {
    if (value instanceof Map && copy instanceof Map) {
      const entries = Array.from(Map.prototype.entries.call(value));
      for (const [key, member] of entries) copy.set(this.clone(key), this.clone(member));
    } else if (value instanceof Set && copy instanceof Set) {
      for (const member of Array.from(Set.prototype.values.call(value))) {
        copy.add(this.clone(member));
      }
    } else if (value instanceof Error && Object.hasOwn(value, "cause")) {
      define(copy, "cause", this.clone(value.cause), false);
    }
  }
}

export default ((host) => ({
  structuredClone: (...args: unknown[]): unknown => {
    if (args.length === 0) throw new TypeError("structuredClone needs a value");
    const cloning: Cloning = new Cloning(host);
    const moved = new Set<ArrayBuffer>();
    for (const buffer of transferList(args[1])) {
      if (!(buffer instanceof ArrayBuffer) || buffer.detached || moved.has(buffer)) {
        cloning.refuse("An item to transfer that is repeated, detached or not an ArrayBuffer");
      }
      moved.add(buffer);
    }
    const copy = cloning.clone(args[0]);
    for (const buffer of moved) buffer.transfer(0);
    return copy;
  },
})) satisfies WebLibrary;
