// The web globals. Each is made on first use, so a cell pays only for those that it touches.
import type toASCII from "../libraries/idna.js";
import type { Engine } from "./engine.js";
import { createConsole, type Log } from "./helpers/console.js";
import type { Timers } from "./helpers/timers.js";
import { setPrototypeOf, table, trunc } from "./intrinsics.js";

export type { Log };

/** The library in src/worker/libraries that supplies each global. */
const LIBRARY_OF = {
  AbortController: "events",
  AbortSignal: "events",
  Event: "events",
  EventTarget: "events",
  performance: "timing",
  queueMicrotask: "timing",
  structuredClone: "structured-clone",
  DOMException: "dom-exception",
  URL: "url",
  URLSearchParams: "url",
  TextEncoder: "encoding",
  TextDecoder: "encoding",
  atob: "encoding",
  btoa: "encoding",
  crypto: "crypto",
  CryptoKey: "crypto",
  Buffer: "buffer",
};

/**
 * All that a library gets. It may load after the program has replaced built-ins, so assume that the
 * program can call each of these with any arguments. One that leads to the engine must check them.
 */
export interface WebHost {
  /** The original of a global in the table, whatever the program has since put under its name. */
  global: <Name extends keyof typeof LIBRARY_OF>(name: Name) => (typeof globalThis)[Name];
  /** Milliseconds since the cell began, in tenths: a finer clock would help to time the CPU's caches. */
  now: () => number;
  setTimeout: (callback: () => void, ms: number) => number;
  fillRandom: (bytes: Uint8Array) => boolean;
  isCloneable: (value: object) => boolean;
  loadIdna: () => typeof toASCII;
}

/** The default export of a library. It returns its globals by name. */
export type WebLibrary = (host: WebHost) => Record<string, unknown>;

const LIBRARIES = Object.assign(table<string>(), LIBRARY_OF);
const { defineProperty } = Reflect;
const realm = globalThis;

const plain = (value: unknown): PropertyDescriptor => ({
  value,
  writable: true,
  configurable: true,
});

/** By now the program may have put a `get` on `Object.prototype`. */
function replace(owner: object, name: string, value: unknown): void {
  defineProperty(owner, name, setPrototypeOf(plain(value), null));
}

function lazy(name: string, make: (name: string) => unknown): PropertyDescriptor {
  return {
    configurable: true,
    get() {
      const value = make(name);
      replace(realm, name, value);
      return value;
    },
    set(value: unknown) {
      replace(this, name, value);
    },
  };
}

interface CellParts {
  engine: Engine;
  /** When the cell began, by that engine's clock. */
  began: number;
  timers: Timers;
  isCloneable: WebHost["isCloneable"];
  /** Keeps a function of ours from being used as text. */
  guard: (name: string, helper: unknown) => void;
  /** Whether the cell follows a journal of version 1. */
  isVersion1: boolean;
}

/** Most of them need nothing of the cell, so they can be put in place before there is one. */
export class WebGlobals {
  readonly #engine: Engine;
  readonly #loaded = table<Record<string, unknown>>();
  readonly #shared: PropertyDescriptorMap;
  #isInPlace = false;
  #cell: { host: WebHost; log: Log; guard: CellParts["guard"] } | undefined;
  #console: object | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#shared = {
      console: lazy("console", () => (this.#console ??= this.#createConsole())),
      self: plain(realm),
      global: plain(realm),
    };
    for (const name in LIBRARY_OF) this.#shared[name] = lazy(name, this.#supply);
  }

  place(): this {
    if (!this.#isInPlace) Object.defineProperties(realm, this.#shared);
    this.#isInPlace = true;
    return this;
  }

  /** For a cell that turns out not to have them all. */
  withdraw(): void {
    if (this.#isInPlace) for (const name in this.#shared) Reflect.deleteProperty(realm, name);
    this.#isInPlace = false;
  }

  /** Gives a cell all of them, over Codex's `setTimeout`, or only those that are named. */
  giveTo(
    { engine, began, timers, isCloneable, guard, isVersion1 }: CellParts,
    log: Log,
    only?: string[],
  ): void {
    const { setTimeout, setInterval, clearTimeout } = timers.webGlobals();
    const host: WebHost = {
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- Node's types describe them
      global: this.#supply as WebHost["global"],
      now: () => trunc((engine.now() - began) * 10) / 10,
      setTimeout,
      fillRandom: (bytes) => engine.fillRandom(bytes),
      isCloneable,
      loadIdna: () => engine.load<{ default: typeof toASCII }>("idna"),
    };
    this.#cell = { host, log, guard };
    const scheduling: PropertyDescriptorMap = {
      setTimeout: plain(setTimeout),
      setInterval: plain(setInterval),
      clearTimeout: plain(clearTimeout),
      clearInterval: plain(clearTimeout),
    };
    if (only) {
      this.withdraw();
      for (const name of only) {
        defineProperty(realm, name, scheduling[name] ?? this.#shared[name] ?? {});
      }
    } else {
      this.place();
      Object.defineProperties(realm, scheduling);
      // Packages choose what to do by `typeof Buffer`, so the run would leave its record.
      if (isVersion1) Reflect.deleteProperty(realm, "Buffer");
    }
  }

  hasLoaded(name: keyof typeof LIBRARY_OF): boolean {
    return this.#loaded[LIBRARY_OF[name]] !== undefined;
  }

  readonly #supply = (name: string): unknown => {
    const library = LIBRARIES[name];
    if (!library || !this.#cell) return undefined;
    this.#loaded[library] ??= this.#engine.load<{ default: WebLibrary }>(library)(this.#cell.host);
    const supplied = this.#loaded[library][name];
    this.#cell.guard(name, supplied);
    return supplied;
  };

  #createConsole(): object | undefined {
    if (!this.#cell) return undefined;
    const { host, log } = this.#cell;
    return createConsole(log, (logText) =>
      this.#engine.load<typeof import("../libraries/console.js")>("console")(logText, host.now),
    );
  }
}
