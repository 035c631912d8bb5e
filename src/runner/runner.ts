// What `createRuntime()` and `connect()` both give, over whatever place runs the cells.
import type { Mode, SessionBackend } from "../backend/backend.js";
import type { CodeResult } from "../code/result.js";
import type { CellLimits } from "../contract/limits.js";
import type { ResumeRequest } from "../journal/resume-request.js";
import { unlessAborted } from "../plumbing/abort.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import type { Reference } from "../seal/reference.js";
import { type SessionTools, signalOf } from "../session/cell-callbacks.js";
import {
  type AttestedResult,
  CODE_OPTIONS,
  type CodeOptions,
  RUN_OPTIONS,
  type RunOptions,
  type RunResult,
  UserSession,
} from "../session/session.js";
import { type SearchResult, searchTools } from "../tools/search.js";
import {
  checkHooks,
  describeTools,
  TOOL_HOOKS,
  type ToolHooks,
  type Tools,
} from "../tools/tools.js";
import { changesOf, type HeldRun, type ResumeOptions, resumeRun } from "./resume.js";

export interface RunSetup {
  /** The store's first entries. This is how a pinned program gets parameters: as data. */
  store?: Readonly<Record<string, unknown>> | undefined;
  /** Can narrow the runtime's limits, never widen them. */
  limits?: Partial<CellLimits> | undefined;
  /** Whose code this is. A tenant gets only a share of the runtime. */
  tenant?: string | undefined;
}

export interface SessionOptions extends RunSetup, ToolHooks {
  tools?: Tools | undefined;
}

/** A runtime in this process, or a host in another. */
export interface Runner extends AsyncDisposable {
  /** Runs a reference, or its JSON text, in a session of its own. A refusal is a result too. */
  run(reference: Reference | string, options?: RunSetup & RunOptions): Promise<AttestedResult>;
  /** Runs source text in a session of its own. Nothing is attested. */
  runRaw(source: string, options?: RunSetup & RunOptions): Promise<RunResult>;
  /** Runs a model's text in a session of its own, for its value, its logs or its error. */
  runCode(code: string, options?: RunSetup & CodeOptions): Promise<CodeResult>;
  /** Goes on with the run that a journal records. The result is of the kind that the run would have had. */
  resume<Result extends RunResult | CodeResult = RunResult | CodeResult>(
    journal: string,
    options?: ResumeOptions,
  ): Promise<Result>;
  /** TypeScript declarations of its tools, or of others, for a model's prompt. */
  describeTools(tools?: Tools): string;
  /** The tools that best fit some words or names, best first. `limit` is 5 by default. */
  searchTools(
    query: string,
    options?: { limit?: number | undefined; tools?: Tools | undefined },
  ): SearchResult;
  /** Terminates every cell, and ends the workers or the connection. */
  close(): Promise<void>;
}

export interface Place {
  openSession(mode: Mode, setup: RunSetup): SessionBackend;
  holdRun(journal: string, request: ResumeRequest): Promise<HeldRun>;
  close(): Promise<void>;
}

/** For an adapter, which resumes only a model's code, and only that of its own tenant. */
export interface AdapterResume {
  codeOf?: { tenant: string | undefined };
}

const SETUP_OPTIONS = ["store", "limits", "tenant"];

/** Checks a session's options, and parts what its backend gets from what its cells get. */
export function splitOptions(own: SessionTools, options: SessionOptions = {}) {
  refuseUnknownOptions(options, ["tools", ...SETUP_OPTIONS, ...TOOL_HOOKS]);
  const { store, limits, tenant, tools = own.tools } = options;
  return { setup: { store, limits, tenant }, tools, hooks: [...own.hooks, checkHooks(options)] };
}

export function createRunner(place: Place, own: SessionTools): Runner {
  const open = <Result extends RunResult>(mode: Mode, setup: RunSetup) =>
    new UserSession<Result>(place.openSession(mode, setup), own.tools, own.hooks, {});

  async function resume(
    journal: string,
    { tenant, codeOf, ...options }: ResumeOptions & AdapterResume = {},
  ) {
    if (typeof journal !== "string") throw new TypeError("a journal's name must be a string");
    if (tenant !== undefined && typeof tenant !== "string") {
      throw new TypeError('"tenant" must be a string');
    }
    const expected = codeOf ? { isCode: true, tenant: codeOf.tenant ?? null } : { tenant };
    const holding = place.holdRun(journal, { ...expected, ...changesOf(options) });
    await using held = await unlessAborted(holding, signalOf(options), (late) =>
      late[Symbol.asyncDispose](),
    );
    return await resumeRun(held, own, options);
  }

  return {
    async run(reference, { store, limits, tenant, ...options } = {}) {
      refuseUnknownOptions(options, [...RUN_OPTIONS, ...SETUP_OPTIONS]);
      await using session = open<AttestedResult>("reference", { store, limits, tenant });
      return await session.run(reference, options);
    },
    async runRaw(source, { store, limits, tenant, ...options } = {}) {
      refuseUnknownOptions(options, [...RUN_OPTIONS, ...SETUP_OPTIONS]);
      await using session = open("raw", { store, limits, tenant });
      return await session.run(source, options);
    },
    async runCode(code, { store, limits, tenant, ...options } = {}) {
      refuseUnknownOptions(options, [...CODE_OPTIONS, ...SETUP_OPTIONS]);
      await using session = open("raw", { store, limits, tenant });
      const result = await session.runCode(code, options);
      // A run that never began has no store to give, and its caller would lose the one that it had.
      if (options.signal?.aborted) result.store ??= structuredClone({ ...store });
      return result;
    },
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the caller knows what it ran
    resume: resume as Runner["resume"],
    describeTools: (tools = own.tools) => describeTools(tools),
    searchTools(query, options = {}) {
      refuseUnknownOptions(options, ["limit", "tools"]);
      return searchTools(options.tools ?? own.tools, query, options.limit);
    },
    close: () => place.close(),
    [Symbol.asyncDispose]: () => place.close(),
  };
}
