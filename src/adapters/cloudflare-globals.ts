import type { DialectLink } from "../backend/code-protocol.js";

/** Runs in the cell, so it may use only its parameters and the language's built-ins. */
export function defineGlobals(link: DialectLink, namespaces: string[]): void {
  link.captureConsole(String);

  // A connector's methods are not known beforehand. Own properties are what a prelude has added.
  for (const [index, namespace] of namespaces.entries()) {
    const get = (own: Record<PropertyKey, unknown>, name: string | symbol): unknown =>
      typeof name === "symbol" || Object.hasOwn(own, name)
        ? own[name]
        : (...args: unknown[]) => link.call(index, { name, args }, `${namespace}.${name}`);
    link.define(namespace, new Proxy({}, { get }));
  }
}
