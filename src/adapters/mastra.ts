/// <reference lib="esnext.disposable" preserve="true" />
import "../plumbing/require-node.js";
import { type CodeModeTransport, sanitizeToolId } from "@mastra/core/tools";
import type { DialectLink } from "../backend/code-protocol.js";
import { failureMessage, isInDoubt } from "../tools/failures.js";
import {
  type AdapterOptions,
  type Closable,
  createBodyRunner,
  type NamedFunction,
} from "./body-runner.js";

export type { AdapterOptions };

type Run = Parameters<CodeModeTransport["run"]>[0];

function defineGlobals(link: DialectLink, names: string[]): void {
  link.captureConsole((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  for (const [index, name] of names.entries()) {
    link.define(name, async (input: unknown) => {
      try {
        return await link.call(index, input);
      } catch (error) {
        const { message } = Object(error);
        if (!String(message).startsWith('{"name":')) throw error;
        const failure = JSON.parse(message);
        throw Object.assign(new Error(failure.message), { name: failure.name });
      }
    });
  }
}

function callHook(hook: () => void): void {
  try {
    hook();
  } catch {
    // As in Mastra's own transport, tracing cannot fail a call.
  }
}

/** A failure's message is JSON, since Mastra's code learns an error's name too. */
async function dispatchWithHooks(run: Run, id: string, input: unknown): Promise<unknown> {
  const start = Date.now();
  callHook(() => run.onExternalCall?.(id, input));
  try {
    const result = await run.dispatch(id, input);
    callHook(() => run.onExternalResult?.(id, Date.now() - start));
    return result;
  } catch (error) {
    callHook(() => run.onExternalResult?.(id, Date.now() - start, error));
    if (isInDoubt(error)) throw error;
    const name = error instanceof Error ? error.name : "Error";
    throw new Error(JSON.stringify({ name, message: failureMessage(error) }), { cause: error });
  }
}

function externals(run: Run): NamedFunction[] {
  const ids = new Map<string, string>();
  for (const id of run.toolIds) {
    const name = `external_${sanitizeToolId(id)}`;
    if (ids.has(name)) throw new Error(`tools "${ids.get(name)}" and "${id}" both map to ${name}`);
    ids.set(name, id);
  }
  return [...ids].map(([name, id]) => [name, (input) => dispatchWithHooks(run, id, input)]);
}

/** A `CodeModeTransport` for Mastra's code mode. It runs raw cells, and attests nothing. */
export function createSealrunTransport(options?: AdapterOptions): CodeModeTransport & Closable {
  // Mastra passes TypeScript, though its types say otherwise.
  const runner = createBodyRunner({ forms: "typed-body", values: "json", defineGlobals }, options);
  return {
    ...runner.closable,
    requiresSandbox: false,
    async run(run) {
      const { value, error, logs } = await runner.run({
        code: run.program,
        functions: () => externals(run),
        limits: { timeoutMs: run.timeout },
        signal: run.abortSignal,
      });
      if (!error) return { success: true, result: value, logs };
      return { success: false, error: { name: error.name, message: error.message }, logs };
    },
  };
}
