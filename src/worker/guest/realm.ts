import type { Engine } from "./engine.js";
import { randomFromKernel } from "./random.js";
import { addByteMethods } from "./values/byte-methods.js";

const REMOVED_GLOBALS = ["console", "Atomics", "SharedArrayBuffer", "WebAssembly", "Temporal"];

/** Turns a bare V8 context into what a cell may see. */
export function prepareRealm(engine: Engine): void {
  for (const name of REMOVED_GLOBALS) Reflect.deleteProperty(globalThis, name);
  Reflect.deleteProperty(Date.prototype, "toTemporalInstant");
  addByteMethods();
  Math.random = randomFromKernel(engine);

  // V8 would run a clean-up callback between turns, where no limit counts it. The language lets an
  // engine never call it.
  const { construct } = Reflect;
  const Registry = new Proxy(FinalizationRegistry, {
    construct: (target, args, newTarget): object =>
      construct(target, typeof args[0] === "function" ? [() => {}] : args, newTarget),
  });
  globalThis.FinalizationRegistry = Registry;
  Registry.prototype.constructor = Registry;
}
