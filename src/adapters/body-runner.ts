// The adapters' core: runs a function body as a raw cell, for its value and its console lines.
import { randomUUID } from "node:crypto";
import * as v from "valibot";
import { type CellLimits, DEFAULT_LIMITS, type Limits } from "../config/limits.js";
import type { Category } from "../contract/categories.js";
import { messageOf } from "../contract/errors.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { createRuntime } from "../runtime/runtime.js";
import { type Codec, createCodec, type Failure, type Link, runInCell } from "./in-cell.js";
import { inThread } from "./in-thread.js";

export interface AdapterOptions {
  /** The runtime's limits. Where the framework passes one too, the lower holds. */
  limits?: Partial<Limits> | undefined;
  /** Run no cell in a worker that the kernel could not confine. */
  requireConfinement?: boolean | undefined;
}

export interface Closable extends AsyncDisposable {
  /** Terminates every cell and ends the workers. An idle adapter need not be closed. */
  close(): Promise<void>;
}

/** How one framework's code runs. */
interface Dialect {
  /** Defines the globals. It runs in the cell, so it may use only its parameters and built-ins. */
  furnish: (link: Link, names: string[]) => void;
  defaultLimits?: Partial<Limits>;
  carriesBytes?: boolean;
  /** Whether the body learns the name of a tool's error, as well as its message. */
  namesToolErrors?: boolean;
}

export type NamedFunction = readonly [name: string, run: (input: unknown) => unknown];

/** Has a script rewrite the job's code, in a thread and within the job's time limit. */
export type Rewrite = (script: URL) => Promise<string>;

interface Prepared {
  body: string;
  functions: NamedFunction[];
}

interface Job {
  code: string;
  /** Gives the code as a function body, and what it can call. A throw fails the job. */
  prepare(rewrite: Rewrite): Prepared | Promise<Prepared>;
  limits?: Partial<CellLimits>;
  signal?: AbortSignal | undefined;
}

interface BodyResult {
  value?: unknown;
  error?: Failure | undefined;
  logs: string[];
}

const ERROR_NAMES: Partial<Record<Category, string>> = {
  timed_out: "TimeoutError",
  cancelled: "AbortError",
  limit_exceeded: "LimitError",
};

const Anything = v.optional(v.unknown());
const MaybeText = v.optional(v.string());
const Request = v.object({ index: v.number(), input: Anything });
const Outcome = v.object({
  value: Anything,
  error: v.optional(
    v.object({ name: v.string(), message: v.string(), stack: MaybeText, code: MaybeText }),
  ),
});

function failureOf(error: unknown): Failure {
  return { name: error instanceof Error ? error.name : "Error", message: messageOf(error) };
}

export function createBodyRunner(dialect: Dialect, options: AdapterOptions = {}) {
  refuseUnknownOptions(options, ["limits", "requireConfinement"]);
  const given = Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined);
  const limits = { ...DEFAULT_LIMITS, ...dialect.defaultLimits, ...Object.fromEntries(given) };
  const runtime = createRuntime({ ...options, limits });

  async function answer(request: unknown, codec: Codec, functions: NamedFunction[]) {
    try {
      const { index, input } = v.parse(Request, codec.decode(String(request)));
      return codec.encode({ value: await functions[index]?.[1](input) });
    } catch (error) {
      const { name, message } = failureOf(error);
      return codec.encode({ error: { name: dialect.namesToolErrors ? name : "Error", message } });
    }
  }

  async function runOrThrow(job: Job): Promise<BodyResult> {
    // `prepare` may parse the code in this process, so its size is checked first.
    if (Buffer.byteLength(job.code) > limits.sourceBytes) {
      const message = `the code exceeded its source limit of ${limits.sourceBytes} bytes`;
      return { error: { name: "LimitError", message }, logs: [] };
    }
    const timeoutMs = Math.min(limits.timeoutMs ?? Infinity, job.limits?.timeoutMs ?? Infinity);
    const rewrite: Rewrite = (script) => inThread(script, job.code, timeoutMs, job.signal);
    const { body, functions } = await job.prepare(rewrite);
    const bytesKey = dialect.carriesBytes ? randomUUID() : undefined;
    const codec = createCodec(bytesKey);
    const source = `await (${String(runInCell)})(
      ${JSON.stringify(body)},
      (${String(createCodec)})(${JSON.stringify(bytesKey)}),
      (link) => (${String(dialect.furnish)})(link, ${JSON.stringify(functions.map(([name]) => name))}),
    );`;
    const { category, error, output } = await runtime.runRaw(source, {
      tools: { call: (request) => answer(request, codec, functions) },
      limits: job.limits,
      signal: job.signal,
    });
    const logs = output.flatMap((item) => (item.type === "text" ? [item.text] : []));
    if (category !== "completed") {
      return {
        error: { name: ERROR_NAMES[category] ?? "Error", message: error ?? category },
        logs,
      };
    }
    return { ...v.parse(Outcome, codec.decode(logs.pop() ?? "")), logs };
  }

  const closable: Closable = {
    close: () => runtime.close(),
    [Symbol.asyncDispose]: () => runtime.close(),
  };
  return {
    closable,
    /** Never rejects: every framework wants a failure as a result. */
    run: (job: Job): Promise<BodyResult> =>
      runOrThrow(job).catch((error: unknown) => ({ error: failureOf(error), logs: [] })),
  };
}
