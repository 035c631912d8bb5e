/// <reference lib="esnext.disposable" preserve="true" />
import "../plumbing/require-node.js";
import type { ExecuteOptions, Executor, ResolvedProvider } from "@cloudflare/codemode";
import * as v from "valibot";
import {
  type AdapterOptions,
  type Closable,
  createBodyRunner,
  type NamedFunction,
} from "./body-runner.js";
import { defineGlobals } from "./cloudflare-globals.js";
import { declaredName } from "./cloudflare-names.js";

export type { AdapterOptions };

type Connector = NonNullable<ExecuteOptions["connectors"]>[number];

const RESERVED_NAMESPACES = new Set(["Promise", "setTimeout", "Error", "console"]);

/** The code that `openApiMcpServer` generates clones parts of its JSON document. */
const webGlobals = ["structuredClone"];
const defaultLimits = { timeoutMs: 60_000 };
const logPrefixes = { warn: "[warn] ", error: "[error] " };

const Call = v.object({ name: v.string(), args: v.array(v.unknown()) });
const Control = v.object({
  __codemode_control__: v.picklist(["pause", "error"]),
  message: v.optional(v.unknown()),
});

function serveProvider({ name: namespace, fns }: ResolvedProvider): NamedFunction {
  const keys = new Map<string, string>();
  for (const key of Object.keys(fns)) {
    const name = declaredName(key);
    if (keys.has(name)) {
      throw new Error(`tools "${keys.get(name)}" and "${key}" both map to ${namespace}.${name}`);
    }
    keys.set(name, key);
  }
  const serve = (input: unknown) => {
    const { name, args } = v.parse(Call, input);
    const key = keys.get(name);
    if (key === undefined) throw new Error(`Tool "${name}" not found`);
    return fns[key]?.(...args);
  };
  return [namespace, serve];
}

function serveConnector({ name: namespace, binding }: Connector): NamedFunction {
  const serve = async (input: unknown) => {
    const { name, args } = v.parse(Call, input);
    const result = await binding.callTool(name, args[0]);
    if (!v.is(Control, result)) return result;
    const { __codemode_control__: control, message } = result;
    throw new Error(control === "pause" ? "__CODEMODE_PAUSE__" : String(message));
  };
  return [namespace, serve];
}

function serveAll(providers: ResolvedProvider[], connectors: Connector[]) {
  const functions = [...providers.map(serveProvider), ...connectors.map(serveConnector)];
  const seen = new Set<string>();
  for (const [name] of functions) {
    if (!/^[A-Za-z_$][\w$]*$/.test(name)) throw new Error(`"${name}" is not a valid identifier`);
    if (RESERVED_NAMESPACES.has(name)) throw new Error(`the name "${name}" is reserved`);
    if (seen.has(name)) throw new Error(`the name "${name}" is used twice`);
    seen.add(name);
  }
  return functions;
}

/** An `Executor` for Cloudflare's code mode, on Node. It runs raw cells, and attests nothing. */
export function createSealrunExecutor(options?: AdapterOptions): Executor & Closable {
  const runner = createBodyRunner(
    { forms: "any", values: "binary", defineGlobals, webGlobals, logPrefixes, defaultLimits },
    options,
  );
  return {
    ...runner.closable,
    async execute(code, tools, { connectors = [] } = {}) {
      const providers = Array.isArray(tools) ? tools : [{ name: "codemode", fns: tools }];
      const { value, error, logs } = await runner.run({
        code,
        functions: () => serveAll(providers, connectors),
        prelude: providers.map(({ prelude }) => (prelude ? `${prelude}\n;` : "")).join(""),
      });
      if (!error) return { result: value, logs };
      // Callers take an empty `error` for success.
      return { result: undefined, error: error.message || error.name || "Error", logs };
    },
  };
}
