// The globals of a cell that has the web set, for editors and type checkers.
// oxlint-disable no-var -- only a `var` is also a property of `globalThis`
import "./index.js";

type Bytes = ArrayBuffer | ArrayBufferView;
type Named<Name extends string> = Name | { name: Name };
type Hash = Named<"SHA-1" | "SHA-256" | "SHA-384" | "SHA-512">;
type Hmac = { name: "HMAC"; hash: Hash; length?: number };
type KeyUsage = "sign" | "verify";
type Jwk = {
  kty?: string;
  k?: string;
  alg?: string;
  use?: string;
  key_ops?: string[];
  ext?: boolean;
};
type Listener = ((event: Event) => unknown) | { handleEvent(event: Event): unknown };
type Encoding =
  | "utf8"
  | "utf-8"
  | "utf16le"
  | "utf-16le"
  | "ucs2"
  | "ucs-2"
  | "latin1"
  | "binary"
  | "ascii"
  | "hex"
  | "base64"
  | "base64url";
type Order = "LE" | "BE";
type Integer = "Int" | "UInt" | "Uint";
type FixedSize = `${Integer}8` | `${`${Integer}${16 | 32}` | "Float" | "Double"}${Order}`;
type NumberMethods = Record<`read${FixedSize}`, (offset?: number) => number> &
  Record<`write${FixedSize}`, (value: number, offset?: number) => number> &
  Record<`read${Integer}${Order}`, (offset: number, size: number) => number> &
  Record<`write${Integer}${Order}`, (value: number, offset: number, size: number) => number> &
  Record<`readBig${Integer}64${Order}`, (offset?: number) => bigint> &
  Record<`writeBig${Integer}64${Order}`, (value: bigint, offset?: number) => number>;
type Pattern = string | number | Uint8Array;
type Print = (...values: unknown[]) => void;

declare global {
  interface Console {
    log: Print;
    info: Print;
    warn: Print;
    error: Print;
    debug: Print;
    trace: Print;
    group: Print;
    groupCollapsed: Print;
    groupEnd(): void;
    assert(holds: unknown, ...values: unknown[]): void;
    dir(value: unknown, options?: { depth?: number | null }): void;
    table(rows: unknown, columns?: readonly string[]): void;
    count(label?: string): void;
    countReset(label?: string): void;
    time(label?: string): void;
    timeLog(label?: string, ...values: unknown[]): void;
    timeEnd(label?: string): void;
  }
  /** Lines go to the logs of `runCode`. Any other cell sends them as notifications. */
  var console: Console;

  var self: typeof globalThis;
  var global: typeof globalThis;

  function setTimeout<Args extends unknown[]>(
    callback: (...args: Args) => void,
    ms?: number,
    ...args: Args
  ): number;
  function setInterval<Args extends unknown[]>(
    callback: (...args: Args) => void,
    ms?: number,
    ...args: Args
  ): number;
  function clearInterval(id: number | undefined): void;
  function queueMicrotask(callback: () => void): void;

  interface Performance {
    /** Milliseconds since the cell began, in steps of 0.1. */
    now(): number;
    readonly timeOrigin: number;
  }
  var performance: Performance;

  function structuredClone<Value>(value: Value, options?: { transfer?: ArrayBuffer[] }): Value;

  interface DOMException extends Error {
    readonly code: number;
  }
  var DOMException: {
    prototype: DOMException;
    new (message?: string, name?: string | { name: string; cause?: unknown }): DOMException;
  };

  interface Event {
    readonly type: string;
    readonly target: EventTarget | null;
    readonly currentTarget: EventTarget | null;
    readonly bubbles: boolean;
    readonly cancelable: boolean;
    readonly composed: boolean;
    readonly defaultPrevented: boolean;
    readonly eventPhase: number;
    readonly isTrusted: boolean;
    readonly timeStamp: number;
    composedPath(): EventTarget[];
    preventDefault(): void;
    stopPropagation(): void;
    stopImmediatePropagation(): void;
  }
  var Event: {
    prototype: Event;
    new (
      type: string,
      options?: { bubbles?: boolean; cancelable?: boolean; composed?: boolean },
    ): Event;
  };

  interface EventTarget {
    addEventListener(
      type: string,
      listener: Listener | null,
      options?:
        | boolean
        | { capture?: boolean; once?: boolean; passive?: boolean; signal?: AbortSignal },
    ): void;
    removeEventListener(
      type: string,
      listener: Listener | null,
      options?: boolean | { capture?: boolean },
    ): void;
    dispatchEvent(event: Event): boolean;
  }
  var EventTarget: { prototype: EventTarget; new (): EventTarget };

  interface AbortSignal extends EventTarget {
    readonly aborted: boolean;
    readonly reason: unknown;
    onabort: ((event: Event) => unknown) | null;
    throwIfAborted(): void;
  }
  var AbortSignal: (abstract new () => AbortSignal) & {
    abort(reason?: unknown): AbortSignal;
    timeout(ms: number): AbortSignal;
    any(signals: Iterable<AbortSignal>): AbortSignal;
  };

  interface AbortController {
    readonly signal: AbortSignal;
    abort(reason?: unknown): void;
  }
  var AbortController: { prototype: AbortController; new (): AbortController };

  interface URL {
    href: string;
    readonly origin: string;
    protocol: string;
    username: string;
    password: string;
    host: string;
    hostname: string;
    port: string;
    pathname: string;
    search: string;
    readonly searchParams: URLSearchParams;
    hash: string;
    toJSON(): string;
  }
  var URL: {
    prototype: URL;
    new (url: string | URL, base?: string | URL): URL;
    canParse(url: string | URL, base?: string | URL): boolean;
    parse(url: string | URL, base?: string | URL): URL | null;
  };

  interface URLSearchParams {
    readonly size: number;
    append(name: string, value: string): void;
    delete(name: string, value?: string): void;
    get(name: string): string | null;
    getAll(name: string): string[];
    has(name: string, value?: string): boolean;
    set(name: string, value: string): void;
    sort(): void;
    forEach(
      callback: (value: string, name: string, params: URLSearchParams) => void,
      self?: unknown,
    ): void;
    keys(): IterableIterator<string>;
    values(): IterableIterator<string>;
    entries(): IterableIterator<[string, string]>;
    [Symbol.iterator](): IterableIterator<[string, string]>;
  }
  var URLSearchParams: {
    prototype: URLSearchParams;
    new (init?: string | Record<string, string> | Iterable<readonly string[]>): URLSearchParams;
  };

  interface TextEncoder {
    readonly encoding: string;
    encode(text?: string): Uint8Array<ArrayBuffer>;
    encodeInto(text: string, into: Uint8Array): { read: number; written: number };
  }
  var TextEncoder: { prototype: TextEncoder; new (): TextEncoder };

  interface TextDecoder {
    readonly encoding: string;
    readonly fatal: boolean;
    readonly ignoreBOM: boolean;
    decode(bytes?: Bytes, options?: { stream?: boolean }): string;
  }
  var TextDecoder: {
    prototype: TextDecoder;
    new (label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean }): TextDecoder;
  };

  function atob(base64: string): string;
  function btoa(latin1: string): string;

  interface Buffer extends Uint8Array<ArrayBuffer>, NumberMethods {
    toString(encoding?: Encoding, start?: number, end?: number): string;
    toJSON(): { type: "Buffer"; data: number[] };
    write(text: string, encoding?: Encoding): number;
    write(text: string, offset: number, encoding?: Encoding): number;
    write(text: string, offset: number, length: number, encoding?: Encoding): number;
    fill(value: Pattern, offset?: number, end?: number, encoding?: Encoding): this;
    fill(value: string, offset: number, encoding: Encoding): this;
    fill(value: string, encoding: Encoding): this;
    copy(target: Uint8Array, targetStart?: number, start?: number, end?: number): number;
    /** A view of the same memory, as `subarray` is. */
    slice(start?: number, end?: number): Buffer;
    subarray(start?: number, end?: number): Buffer;
    equals(other: Uint8Array): boolean;
    compare(
      target: Uint8Array,
      targetStart?: number,
      targetEnd?: number,
      start?: number,
      end?: number,
    ): -1 | 0 | 1;
    indexOf(value: Pattern, offset?: number | Encoding, encoding?: Encoding): number;
    lastIndexOf(value: Pattern, offset?: number | Encoding, encoding?: Encoding): number;
    includes(value: Pattern, offset?: number | Encoding, encoding?: Encoding): boolean;
    swap16(): this;
    swap32(): this;
    swap64(): this;
  }
  var Buffer: (abstract new () => Buffer) & {
    from(text: string, encoding?: Encoding): Buffer;
    from(memory: ArrayBuffer, offset?: number, length?: number): Buffer;
    from(bytes: ArrayLike<number> | { type: "Buffer"; data: number[] }): Buffer;
    of(...bytes: number[]): Buffer;
    alloc(size: number, fill?: Pattern, encoding?: Encoding): Buffer;
    /** Its memory is zeroed. */
    allocUnsafe(size: number): Buffer;
    allocUnsafeSlow(size: number): Buffer;
    copyBytesFrom(view: ArrayBufferView, offset?: number, length?: number): Buffer;
    concat(list: readonly Uint8Array[], length?: number): Buffer;
    byteLength(value: string | Bytes, encoding?: Encoding): number;
    compare(one: Uint8Array, other: Uint8Array): -1 | 0 | 1;
    isBuffer(value: unknown): value is Buffer;
    isEncoding(name: string): name is Encoding;
  };

  interface CryptoKey {
    readonly type: "secret";
    readonly extractable: boolean;
    readonly algorithm: { name: "HMAC"; hash: { name: string }; length: number };
    readonly usages: KeyUsage[];
  }
  var CryptoKey: abstract new () => CryptoKey;

  /** Only digests and HMAC. */
  interface SubtleCrypto {
    digest(hash: Hash, data: Bytes): Promise<ArrayBuffer>;
    generateKey(algorithm: Hmac, extractable: boolean, usages: KeyUsage[]): Promise<CryptoKey>;
    importKey(
      format: "raw",
      key: Bytes,
      algorithm: Hmac,
      extractable: boolean,
      usages: KeyUsage[],
    ): Promise<CryptoKey>;
    importKey(
      format: "jwk",
      key: Jwk,
      algorithm: Hmac,
      extractable: boolean,
      usages: KeyUsage[],
    ): Promise<CryptoKey>;
    exportKey(format: "raw", key: CryptoKey): Promise<ArrayBuffer>;
    exportKey(format: "jwk", key: CryptoKey): Promise<Jwk>;
    sign(algorithm: Named<"HMAC">, key: CryptoKey, data: Bytes): Promise<ArrayBuffer>;
    verify(
      algorithm: Named<"HMAC">,
      key: CryptoKey,
      signature: Bytes,
      data: Bytes,
    ): Promise<boolean>;
  }

  interface Crypto {
    readonly subtle: SubtleCrypto;
    getRandomValues<Integers extends ArrayBufferView>(array: Integers): Integers;
    randomUUID(): string;
  }
  var crypto: Crypto;
}
