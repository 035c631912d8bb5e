// The library's face on the runtime.
import { type Mode, referenceText } from "../backend/backend.js";
import type { CodeResult } from "../code/result.js";
import { resolveRuntimeSettings, type SettingsInput } from "../config/settings.js";
import type { CellLimits } from "../contract/limits.js";
import { type ExpectedRun, ResumableJournal } from "../journal/resume.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import type { Program } from "../seal/program.js";
import { isProgram, parseReference, type Reference } from "../seal/reference.js";
import type { CellOptions } from "../session/cell-callbacks.js";
import {
  type AttestedResult,
  UserSession,
  CODE_OPTIONS,
  type RawSession,
  RUN_OPTIONS,
  type ReferenceSession,
  type RunOptions,
  type RunResult,
} from "../session/session.js";
import {
  checkHooks,
  describeTools,
  TOOL_HOOKS,
  type ToolDefinition,
  type ToolHooks,
  type Tools,
} from "../tools/tools.js";
import type { Counters } from "./counters.js";
import type { LocalSession } from "./local-session.js";
import { callProgram, inputSchemaOf, programTool } from "./program-tool.js";
import { resumeJournal, type ResumeOptions } from "./resume.js";
import type { Store } from "./store.js";
import { buildRuntime } from "./supervisor.js";

export interface RuntimeOptions extends SettingsInput, ToolHooks {
  /** The tools of every cell, unless its session or its own options give others. */
  tools?: Tools | undefined;
}

export interface SessionOptions extends ToolHooks {
  tools?: Tools | undefined;
  /** The store's first entries. This is how a pinned program gets parameters: as data. */
  store?: Readonly<Record<string, unknown>> | undefined;
  /** Can narrow the runtime's limits, never widen them. */
  limits?: Partial<CellLimits> | undefined;
  /** Whose code this is. A tenant gets only a share of the runtime. */
  tenant?: string | undefined;
}

export interface Runtime extends AsyncDisposable {
  readonly counters: Counters;
  /** Runs a reference, or its JSON text, in a session of its own. A refusal is a result too. */
  run(
    reference: Reference | string,
    options?: SessionOptions & RunOptions,
  ): Promise<AttestedResult>;
  /** Runs source text in a session of its own. Nothing is attested. */
  runRaw(source: string, options?: SessionOptions & RunOptions): Promise<RunResult>;
  /** Runs a model's text in a session of its own, for its value, its logs or its error. */
  runCode(code: string, options?: SessionOptions & CellOptions): Promise<CodeResult>;
  /** Goes on with the run that a journal records. The result is of the kind that the run would have had. */
  resume<Result extends RunResult | CodeResult = RunResult | CodeResult>(
    journal: string,
    options?: ResumeOptions,
  ): Promise<Result>;
  /** A tool that runs a program, or its JSON text, with the call's input. The options are the program's. */
  asTool(program: Program | string, options?: SessionOptions): ToolDefinition;
  /** TypeScript declarations of the runtime's tools, or of others, for a model's prompt. */
  describeTools(tools?: Tools): string;
  openSession(options?: SessionOptions): ReferenceSession & { readonly store: Store };
  openRawSession(options?: SessionOptions): RawSession & { readonly store: Store };
  /** Terminates every cell and ends the workers. */
  close(): Promise<void>;
}

const SETUP_OPTIONS = ["store", "limits", "tenant"];
const SESSION_OPTIONS = ["tools", ...SETUP_OPTIONS, ...TOOL_HOOKS];

class SessionWithStore<Result extends RunResult> extends UserSession<Result> {
  readonly store: Store;

  constructor(session: LocalSession, tools: Tools, hooks: ToolHooks[]) {
    super(session, tools, hooks);
    // A view, so that the store's transactions stay out of reach.
    const { store } = session;
    this.store = {
      get: (key) => store.get(key),
      set: (key, value) => store.set(key, value),
      keys: () => store.keys(),
    };
  }
}

/** Starts no process until the first cell. An idle runtime does not keep the application alive. */
export function createRuntime({
  tools = {},
  approve,
  onToolCall,
  ...settings
}: RuntimeOptions = {}): Runtime {
  const ownHooks = checkHooks({ approve, onToolCall });
  const supervisor = buildRuntime(resolveRuntimeSettings(settings));

  function open<Result extends RunResult>(mode: Mode, options: SessionOptions = {}) {
    refuseUnknownOptions(options, SESSION_OPTIONS);
    const hooks = [ownHooks, checkHooks(options)];
    const { limits, store, tenant } = options;
    const session = supervisor.openSession(mode, { limits, store, tenant });
    return new SessionWithStore<Result>(session, options.tools ?? tools, hooks);
  }

  function asTool(given: Program | string, options: SessionOptions = {}): ToolDefinition {
    refuseUnknownOptions(options, SESSION_OPTIONS);
    const program = parseReference(referenceText(given));
    if (!isProgram(program)) throw new TypeError("asTool takes a program, not a source reference");
    const { name, description } = program;
    const callable = { name, description, reference: program, inputSchema: inputSchemaOf(program) };
    const { limits, store, tenant } = options;
    const hooks = [ownHooks, checkHooks(options)];
    const context = {
      supervisor,
      setup: { limits, store, tenant },
      tools: options.tools ?? tools,
      hooks,
    };
    return programTool(callable, (input, signal) =>
      callProgram(callable, program.input && input, context, { signal }),
    );
  }

  async function resume(
    path: string,
    { codeOf, ...options }: ResumeOptions & Pick<ExpectedRun, "codeOf"> = {},
  ) {
    using journal = new ResumableJournal(path, supervisor.settings.policy, { codeOf });
    return await resumeJournal(journal, supervisor, { tools, hooks: [ownHooks] }, options);
  }

  return {
    get counters() {
      return { ...supervisor.counters };
    },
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
      return await session.runCode(code, options);
    },
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the caller knows what it ran
    resume: resume as Runtime["resume"],
    asTool,
    describeTools: (described = tools) => describeTools(described),
    openSession: (options) => open<AttestedResult>("reference", options),
    openRawSession: (options) => open("raw", options),
    close: () => supervisor.close(),
    [Symbol.asyncDispose]: () => supervisor.close(),
  };
}
