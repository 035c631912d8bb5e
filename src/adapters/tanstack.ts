/// <reference lib="esnext.disposable" preserve="true" />
import "../plumbing/require-node.js";
import type { ExecutionResult, IsolateDriver } from "@tanstack/ai-code-mode";
import type { DialectLink } from "../backend/code-protocol.js";
import { type AdapterOptions, type Closable, createBodyRunner } from "./body-runner.js";

export type { AdapterOptions };

/** The highest that can be set, so that TanStack's own `memoryLimit` decides. */
const MOST_MEMORY_MB = 65_536;

const LOG_PREFIXES = { error: "ERROR: ", warn: "WARN: ", info: "INFO: " };
const DISPOSED = { name: "DisposedError", message: "Context has been disposed" };

function defineGlobals(link: DialectLink, names: string[]): void {
  link.captureConsole((value) => (typeof value === "object" ? JSON.stringify(value) : value));
  for (const [index, name] of names.entries()) {
    link.define(name, (input: unknown) => link.call(index, input ?? {}));
  }
}

/** An `IsolateDriver` for TanStack AI's code mode. It runs raw cells, and attests nothing. */
export function createSealrunDriver(options?: AdapterOptions): IsolateDriver & Closable {
  const runner = createBodyRunner(
    {
      forms: "body",
      values: "json",
      defineGlobals,
      logPrefixes: LOG_PREFIXES,
      defaultLimits: { memoryMb: MOST_MEMORY_MB },
    },
    options,
  );
  return {
    ...runner.closable,
    async createContext({ bindings, timeout = 30_000, memoryLimit = 128 }) {
      const disposal = new AbortController();
      const functions = Object.entries(bindings).map(
        ([name, binding]) => [name, (input: unknown) => binding.execute(input)] as const,
      );
      return {
        async execute<T>(code: string): Promise<ExecutionResult<T>> {
          const { value, error, logs } = await runner.run({
            code,
            functions: () => functions,
            limits: { timeoutMs: timeout, memoryMb: memoryLimit },
            signal: disposal.signal,
          });
          // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- `T` is the caller's word
          if (!error) return { success: true, value: value as T, logs };
          return { success: false, error: disposal.signal.aborted ? { ...DISPOSED } : error, logs };
        },
        dispose: async () => disposal.abort(),
      };
    },
  };
}
