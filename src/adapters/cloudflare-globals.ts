import type { DialectLink } from "../session/code-protocol.js";

/** Runs in the cell, so it may use only its parameters and the language's built-ins. */
export function furnish(link: DialectLink, namespaces: string[]): void {
  link.captureConsole(String);

  // The code that `openApiMcpServer` generates clones parts of its JSON document.
  link.define("structuredClone", (original: unknown) => {
    const copies = new Map<object, object>();
    const remember = <Copy extends object>(value: object, copy: Copy): Copy => {
      copies.set(value, copy);
      return copy;
    };
    function clone(value: unknown): unknown {
      if (typeof value === "function" || typeof value === "symbol") {
        throw new TypeError(`structuredClone cannot copy a ${typeof value}`);
      }
      if (typeof value !== "object" || value === null) return value;
      if (copies.has(value)) return copies.get(value);
      if (value instanceof Date) return remember(value, new Date(value));
      const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
      if (kind !== "Object" && kind !== "Array") {
        throw new TypeError(`structuredClone cannot copy a ${kind} in this sandbox`);
      }
      const copy = remember(value, Array.isArray(value) ? value.map(() => null) : {});
      const plain = { writable: true, enumerable: true, configurable: true };
      for (const [key, member] of Object.entries(value)) {
        Object.defineProperty(copy, key, { ...plain, value: clone(member) });
      }
      return copy;
    }
    return clone(original);
  });

  // A connector's methods are not known beforehand. Own properties are what a prelude has added.
  for (const [index, namespace] of namespaces.entries()) {
    const get = (own: Record<PropertyKey, unknown>, name: string | symbol): unknown =>
      typeof name === "symbol" || Object.hasOwn(own, name)
        ? own[name]
        : (...args: unknown[]) => link.call(`_${index}`, { name, args });
    link.define(namespace, new Proxy({}, { get }));
  }
}
