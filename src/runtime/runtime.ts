// The library's face on the runtime.
import { type Mode, referenceText } from "../backend/backend.js";
import { resolveRuntimeSettings, type SettingsInput } from "../config/settings.js";
import {
  createRunner,
  type Place,
  type Runner,
  type SessionOptions,
  splitOptions,
} from "../runner/runner.js";
import type { Program } from "../seal/program.js";
import { isProgram, parseReference } from "../seal/reference.js";
import {
  type AttestedResult,
  UserSession,
  type RawSession,
  type ReferenceSession,
  type RunResult,
} from "../session/session.js";
import { checkHooks, type ToolDefinition, type ToolHooks, type Tools } from "../tools/tools.js";
import type { Counters } from "./counters.js";
import { heldRun } from "./held-run.js";
import type { LocalSession } from "./local-session.js";
import { callProgram, inputSchemaOf, programTool } from "./program-tool.js";
import type { Store } from "./store.js";
import { buildRuntime } from "./supervisor.js";

export interface RuntimeOptions extends SettingsInput, ToolHooks {
  /** The tools of every cell, unless its session or its own options give others. */
  tools?: Tools | undefined;
}

export interface Runtime extends Runner {
  readonly counters: Counters;
  /** A tool that runs a program, or its JSON text, with the call's input. The options are the program's. */
  asTool(program: Program | string, options?: SessionOptions): ToolDefinition;
  openSession(options?: SessionOptions): ReferenceSession & { readonly store: Store };
  openRawSession(options?: SessionOptions): RawSession & { readonly store: Store };
}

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
  const own = { tools, hooks: [checkHooks({ approve, onToolCall })] };
  const supervisor = buildRuntime(resolveRuntimeSettings(settings));
  const place: Place = {
    openSession: (mode, setup) => supervisor.openSession(mode, setup),
    holdRun: async (name, request) =>
      heldRun(await supervisor.holdJournal(name, request), supervisor),
    close: () => supervisor.close(),
  };

  function open<Result extends RunResult>(mode: Mode, options?: SessionOptions) {
    const given = splitOptions(own, options);
    const session = supervisor.openSession(mode, given.setup);
    return new SessionWithStore<Result>(session, given.tools, given.hooks);
  }

  function asTool(given: Program | string, options?: SessionOptions): ToolDefinition {
    const context = { supervisor, ...splitOptions(own, options) };
    const program = parseReference(referenceText(given));
    if (!isProgram(program)) throw new TypeError("asTool takes a program, not a source reference");
    const { name, description } = program;
    const callable = { name, description, reference: program, inputSchema: inputSchemaOf(program) };
    return programTool(callable, (input, signal) =>
      callProgram(callable, program.input && input, context, { signal }),
    );
  }

  return {
    ...createRunner(place, own),
    get counters() {
      return { ...supervisor.counters };
    },
    asTool,
    openSession: (options) => open<AttestedResult>("reference", options),
    openRawSession: (options) => open("raw", options),
  };
}
