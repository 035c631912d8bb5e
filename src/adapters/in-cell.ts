// What an adapter runs inside the cell. These functions get there as their own source text, so each
// may use only its parameters and the language's built-ins.

export interface Failure {
  name: string;
  message: string;
  stack?: string | undefined;
  code?: string | undefined;
}

export interface Codec {
  encode(message: object): string;
  decode(text: string): unknown;
}

/** What an adapter builds its framework's globals from. */
export interface Link {
  /** Calls one of the body's `functions` in the application. */
  call(index: number, input: unknown): Promise<unknown>;
  define(name: string, value: unknown): void;
  /** Defines `console`. A line is its method's prefix, if any, then each argument as shown. */
  captureConsole(prefixes: Record<string, string>, show: (value: unknown) => unknown): void;
}

declare const tools: { call: (request: string) => Promise<string> };
declare const text: (line: string) => void;
declare const exit: () => never;

/** JSON. With a `bytesKey`, which no data has, binary values cross as well. */
export function createCodec(bytesKey: string | undefined): Codec {
  const { parse, stringify } = JSON;
  if (bytesKey === undefined) return { encode: stringify, decode: parse };

  const pack = function (this: Record<string, unknown>, key: string, value: unknown): unknown {
    const held = this[key]; // A Buffer's `toJSON` has already replaced `value`.
    const isBuffer = held instanceof ArrayBuffer;
    if (!isBuffer && !ArrayBuffer.isView(held)) return value;
    const view = isBuffer ? new Uint8Array(held) : held;
    const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
    let latin1 = "";
    for (let start = 0; start < bytes.length; start += 8192) {
      latin1 += String.fromCharCode(...bytes.subarray(start, start + 8192));
    }
    return { [bytesKey]: latin1, isBuffer };
  };
  const unpack = (_key: string, value: Record<string, unknown> | null): unknown => {
    const latin1 = value?.[bytesKey];
    if (typeof latin1 !== "string") return value;
    const bytes = new Uint8Array(latin1.length).map((_, index) => latin1.charCodeAt(index));
    return value?.isBuffer ? bytes.buffer : bytes;
  };
  return { encode: (message) => stringify(message, pack), decode: (json) => parse(json, unpack) };
}

/** Emits each console line, and last of all the outcome. */
export async function runInCell(code: string, codec: Codec, furnish: (link: Link) => void) {
  const [callHost, emit, end, schedule] = [tools.call, text, exit, setTimeout];
  const define = (name: string, value: unknown): void => {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  };

  // The cell's helpers are its only enumerable globals. Without them the body cannot emit or exit.
  for (const name of Object.keys(globalThis)) {
    if (name !== "clearTimeout") Reflect.deleteProperty(globalThis, name);
  }
  define("global", globalThis);
  define("setTimeout", (callback: (...args: unknown[]) => void, ms: number, ...args: unknown[]) =>
    schedule(() => callback(...args), ms),
  );

  const attempt = (read: () => unknown): string | undefined => {
    try {
      const value = read();
      // oxlint-disable-next-line typescript/no-base-to-string -- any text is better than none
      return value === undefined ? undefined : String(value);
    } catch {
      return undefined;
    }
  };
  const describe = (value: unknown): string => attempt(() => String(value)) ?? "[object Object]";

  const link: Link = {
    define,
    async call(index, input) {
      const answer = await callHost(codec.encode({ __proto__: null, index, input }));
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the application wrote it
      const { value, error } = codec.decode(answer) as { value?: unknown; error?: Failure };
      if (error) throw Object.assign(new Error(error.message), { name: error.name });
      return value;
    },
    captureConsole(prefixes, show) {
      const console: Record<string, (...values: unknown[]) => void> = {};
      for (const method of ["log", "info", "warn", "error", "debug", "dir", "table", "trace"]) {
        console[method] = (...values) => {
          const words = values.map((value) => attempt(() => show(value)) ?? describe(value));
          emit((prefixes[method] ?? "") + words.join(" "));
        };
      }
      for (const method of ["assert", "count", "group", "groupEnd", "time", "timeEnd", "timeLog"]) {
        console[method] = () => {};
      }
      define("console", console);
    },
  };

  try {
    // Compiled by itself, the body sees no name of this function's, and cannot close its braces.
    const body = (async () => {}).constructor(code);
    furnish(link);
    emit(codec.encode({ __proto__: null, value: await body() }));
  } catch (thrown) {
    const field = (key: string) => attempt(() => Object(thrown)[key]);
    const error = {
      __proto__: null,
      name: field("name") ?? "Error",
      message: field("message") ?? describe(thrown),
      stack: field("stack"),
      code: field("code"),
    };
    emit(codec.encode({ __proto__: null, error }));
  }
  end(); // Before any work that the body left behind can log.
}
