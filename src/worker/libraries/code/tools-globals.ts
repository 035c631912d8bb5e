// `tools` and `ALL_TOOLS`, for a model's code. It may have thousands of tools and call one, so each
// function is made on first use, and the descriptions are fetched only if they are read.
import { FromWorker } from "../../../ipc/messages.js";
import { defineProperty, get, NativeProxy, parse, table } from "../../guest/intrinsics.js";
import type { Link } from "../../guest/link.js";

/** Whatever else is done to the object first gives it all its members, in their order. */
const OTHER_TRAPS = [
  "defineProperty",
  "deleteProperty",
  "getOwnPropertyDescriptor",
  "has",
  "ownKeys",
  "preventExtensions",
] as const;

const plainMember = (value: unknown) =>
  ({ __proto__: null, value, writable: true, enumerable: true, configurable: true }) as const;

export function lazyTools(keys: string[], make: (index: number, key: string) => unknown): object {
  const made = table<unknown>();
  const toolAt = (index: number) => (made[index] ??= make(index, keys[index] ?? ""));
  /** How many keys the object has yet to be given: all of them, or none. */
  let pending = keys.length;
  const handler: ProxyHandler<object> = table<never>();
  handler.get = (target, key, receiver) => {
    for (let index = 0; index < pending; index++) if (keys[index] === key) return toolAt(index);
    return get(target, key, receiver);
  };
  for (const trap of OTHER_TRAPS) {
    const ordinary: Function = Reflect[trap];
    handler[trap] = (target: object, key?: unknown, descriptor?: unknown) => {
      for (let index = 0; index < pending; index++) {
        defineProperty(target, keys[index] ?? "", plainMember(toolAt(index)));
      }
      pending = 0;
      return ordinary(target, key, descriptor);
    };
  }
  return new NativeProxy({}, handler);
}

export function defineAllTools(link: Link, keys: string[]): void {
  const set = (value: unknown): unknown => {
    defineProperty(globalThis, "ALL_TOOLS", plainMember(value));
    return value;
  };
  function fetch(): unknown {
    const shown: object[] = parse(link.engine.ask(FromWorker.describeTools, 0, ""));
    for (let index = 0; index < keys.length; index++) {
      shown[index] = { ...shown[index], name: keys[index] };
    }
    return set(shown);
  }
  defineProperty(globalThis, "ALL_TOOLS", { get: fetch, set });
}
