/// <reference lib="esnext.disposable" preserve="true" />
import { type CodeModeTransport, sanitizeToolId } from "@mastra/core/tools";
import {
  type AdapterOptions,
  type Closable,
  createBodyRunner,
  type NamedFunction,
} from "./body-runner.js";
import type { Link } from "./in-cell.js";

export type { AdapterOptions };

type Run = Parameters<CodeModeTransport["run"]>[0];

const STRIP_TYPES = new URL("strip-thread.js", import.meta.url);

function furnish(link: Link, names: string[]): void {
  link.captureConsole({}, (value) => (typeof value === "string" ? value : JSON.stringify(value)));
  for (const [index, name] of names.entries()) {
    link.define(name, (input: unknown) => link.call(index, input));
  }
}

function observe(hook: () => void): void {
  try {
    hook();
  } catch {
    // As in Mastra's own transport, tracing cannot fail a call.
  }
}

async function dispatchObserved(run: Run, id: string, input: unknown): Promise<unknown> {
  const start = Date.now();
  observe(() => run.onExternalCall?.(id, input));
  try {
    const result = await run.dispatch(id, input);
    observe(() => run.onExternalResult?.(id, Date.now() - start));
    return result;
  } catch (error) {
    observe(() => run.onExternalResult?.(id, Date.now() - start, error));
    throw error;
  }
}

function externals(run: Run): NamedFunction[] {
  const ids = new Map<string, string>();
  for (const id of run.toolIds) {
    const name = `external_${sanitizeToolId(id)}`;
    if (ids.has(name)) throw new Error(`tools "${ids.get(name)}" and "${id}" both map to ${name}`);
    ids.set(name, id);
  }
  return [...ids].map(([name, id]) => [name, (input) => dispatchObserved(run, id, input)]);
}

/** A `CodeModeTransport` for Mastra's code mode. It runs raw cells, and attests nothing. */
export function createSealrunTransport(options?: AdapterOptions): CodeModeTransport & Closable {
  // Types are stripped outside the cell's memory limit, so less source is taken.
  const dialect = { furnish, namesToolErrors: true, defaultLimits: { sourceBytes: 2 ** 20 } };
  const runner = createBodyRunner(dialect, options);
  return {
    ...runner.closable,
    requiresSandbox: false,
    async run(run) {
      const { value, error, logs } = await runner.run({
        code: run.program,
        // Mastra passes TypeScript, though its types say otherwise.
        prepare: async (rewrite) => ({
          body: `"use strict"; ${await rewrite(STRIP_TYPES)}`,
          functions: externals(run),
        }),
        limits: { timeoutMs: run.timeout },
        signal: run.abortSignal,
      });
      if (!error) return { success: true, result: value, logs };
      return { success: false, error: { name: error.name, message: error.message }, logs };
    },
  };
}
