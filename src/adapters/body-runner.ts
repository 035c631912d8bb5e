// The adapters' core: runs a framework's code on the machinery of `runCode`, in its own dialect.
import type { CodeError, Dialect, DialectLink, LogLevel } from "../backend/code-protocol.js";
import { resolveRuntimeSettings, type SettingsInput } from "../config/settings.js";
import { messageOf } from "../contract/errors.js";
import type { CellLimits, Limits } from "../contract/limits.js";
import { definedIn, refuseUnknownOptions } from "../plumbing/schema.js";
import { buildRuntime } from "../runtime/supervisor.js";
import { UserSession } from "../session/session.js";

export interface AdapterOptions extends Pick<SettingsInput, "requireConfinement"> {
  /** The runtime's limits. Where the framework passes one too, the lower holds. */
  limits?: Partial<Limits> | undefined;
}

export interface Closable extends AsyncDisposable {
  /** Terminates every cell and ends the workers. An idle adapter need not be closed. */
  close(): Promise<void>;
}

interface Framework extends Pick<Dialect, "forms" | "values"> {
  /**
   * Defines the globals. It runs in the cell, so it may use only its parameters and built-ins. It
   * calls a function by that function's index in `names`.
   */
  defineGlobals: (link: DialectLink, names: string[]) => void;
  webGlobals?: string[];
  logPrefixes?: Partial<Record<LogLevel, string>>;
  defaultLimits?: Partial<Limits>;
}

export type NamedFunction = readonly [name: string, run: (input: unknown) => unknown];

interface Job {
  code: string;
  /** Gives what the code can call. A throw fails the job. */
  functions(): NamedFunction[];
  prelude?: string;
  limits?: Partial<CellLimits>;
  signal?: AbortSignal | undefined;
}

interface BodyResult {
  value?: unknown;
  error?: CodeError | undefined;
  logs: string[];
}

export function createBodyRunner(framework: Framework, options: AdapterOptions = {}) {
  refuseUnknownOptions(options, ["limits", "requireConfinement"]);
  const { forms, values, webGlobals = [], logPrefixes = {} } = framework;
  const limits = { ...framework.defaultLimits, ...definedIn(options.limits ?? {}) };
  const supervisor = buildRuntime(resolveRuntimeSettings({ ...options, limits }));

  async function runOrThrow(job: Job): Promise<BodyResult> {
    const functions = job.functions();
    const names = functions.map(([name]) => name);
    const tools = Object.fromEntries(
      functions.map(([, run], index) => [`_${index}`, (input: unknown) => run(input)]),
    );
    const { prelude = "", signal } = job;
    const dialect = {
      forms,
      values,
      webGlobals,
      names,
      prelude,
      defineGlobals: String(framework.defineGlobals),
    };
    await using session = new UserSession(
      supervisor.openSession("raw", { limits: job.limits }),
      tools,
    );
    const { value, error, logs } = await UserSession.runDialect(
      session,
      job.code,
      { signal },
      dialect,
    );
    return { value, error, logs: logs.map(({ level, text }) => (logPrefixes[level] ?? "") + text) };
  }

  const closable: Closable = {
    close: () => supervisor.close(),
    [Symbol.asyncDispose]: () => supervisor.close(),
  };
  return {
    closable,
    /** Never rejects: every framework wants a failure as a result. */
    run: (job: Job): Promise<BodyResult> =>
      runOrThrow(job).catch((error: unknown) => {
        const name = error instanceof Error ? error.name : "Error";
        return { error: { name, message: messageOf(error) }, logs: [] };
      }),
  };
}
