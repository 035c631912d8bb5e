import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import type {
  CellDelegate,
  CellRequest,
  Ending,
  Outcome,
  RunExtras,
  SessionBackend,
  SessionEnding,
} from "../backend/backend.js";
import { type RunnerOptions, ToolRunner } from "../tools/runner.js";
import { CallTally } from "../tools/tally.js";
import { checkHooks, type ToolHooks, type Tools } from "../tools/tools.js";

export interface CellOptions extends ToolHooks {
  /** Replaces the session's tools for this cell. */
  tools?: Tools | undefined;
  /** Terminates the cell, which then ends as `cancelled`. */
  signal?: AbortSignal | undefined;
  /** Hears the program's `notify()`. */
  onNotification?: (text: string) => void;
  /** The name of a new journal, in which the run is recorded so that it can be shown, replayed and resumed. */
  journal?: string | undefined;
}

/** What a session gives each of its cells. */
export interface SessionTools {
  tools: Tools;
  hooks: ToolHooks[];
}

/** For a session that runs one cell. A resume has these from its journal. */
export interface LoneRun {
  keyPrefix?: string;
  tally?: CallTally;
}

/** The cell whose tool or hook is running. */
const nesting = new AsyncLocalStorage<{ depth: number; tenant: string | undefined }>();

export const callersTenant = (): string | undefined => nesting.getStore()?.tenant;

/** Found out any later, a wrong one would leave a cell half started. */
export function signalOf({ signal }: Pick<CellOptions, "signal">): AbortSignal | undefined {
  if (!signal || typeof signal.addEventListener === "function") return signal;
  throw new TypeError('"signal" must be an AbortSignal');
}

/**
 * One cell's side of the user's callbacks. The first of them to throw terminates the cell. All run
 * in the async context of the call that started the cell, and not in that of the pipe or socket
 * that brought the event, which some other user's call may have opened.
 */
export class CellCallbacks implements CellDelegate {
  readonly tools: ToolRunner;
  readonly tally: CallTally;
  termination: Promise<Outcome> | undefined;
  failure: { error: unknown } | undefined;
  readonly #backend: SessionBackend;
  readonly #options: CellOptions;
  readonly #signal: AbortSignal | undefined;
  readonly #keyPrefix: string;
  readonly #depth = (nesting.getStore()?.depth ?? -1) + 1;
  readonly #caller: AsyncResource;
  #cellId: string | undefined;

  constructor(
    backend: SessionBackend,
    session: SessionTools & LoneRun,
    options: CellOptions,
    code?: Pick<RunnerOptions, "code" | "labels">,
  ) {
    this.#signal = signalOf(options);
    if (options.journal !== undefined && typeof options.journal !== "string") {
      throw new TypeError('"journal" must be a path, or a name in the store of journals');
    }
    this.tally = session.tally ?? new CallTally();
    this.#keyPrefix = session.keyPrefix ?? crypto.randomUUID();
    const hooks = [...session.hooks, checkHooks(options)];
    const listeners = hooks.flatMap(({ onToolCall }) => onToolCall ?? []);
    this.tools = new ToolRunner(options.tools ?? session.tools, {
      approveHooks: hooks.flatMap(({ approve }) => approve ?? []),
      report: (report) => listeners.forEach((listener) => this.guard(() => listener(report))),
      fail: this.#fail,
      tenant: backend.tenant,
      keyPrefix: this.#keyPrefix,
      tally: this.tally,
      ...code,
    });
    this.#backend = backend;
    const cell = { depth: this.#depth, tenant: backend.tenant };
    this.#caller = nesting.run(cell, () => new AsyncResource("SealrunCell"));
    this.#options = options;
  }

  /** What the cell's request says of these callbacks. */
  get request(): Pick<CellRequest, "tools" | "depth" | "signal"> & RunExtras {
    const { specs: tools, asksApproval } = this.tools;
    const { journal } = this.#options;
    const [keyPrefix, depth, signal] = [this.#keyPrefix, this.#depth, this.#signal];
    return { tools, asksApproval, journal, keyPrefix, depth, signal };
  }

  /** What only this side knows of an ending. A host does not say which calls it left open. */
  additionsTo(ending: SessionEnding): Pick<Ending, "paused" | "error" | "effects"> {
    const { category, attestation, paused: unseen = [], declined = [] } = ending;
    for (const { name } of unseen) this.tally.add(name, "paused");
    for (const name of declined) this.tally.add(name, "declined");
    const paused = [...unseen, ...this.tools.paused].toSorted((a, b) => a.callId - b.callId);
    const isPaused = category === "cancelled" && paused.length > 0;
    return {
      ...(isPaused && { paused }),
      ...(isPaused && !attestation && { error: "paused for approval" }),
      ...(attestation && this.tools.hasDoubt && { effects: "unknown" }),
    };
  }

  callTool: CellDelegate["callTool"] = (call) =>
    void this.#caller.runInAsyncScope(() => this.tools.call(call));
  cancelTool: CellDelegate["cancelTool"] = (call) =>
    this.#caller.runInAsyncScope(() => this.tools.cancel(call));

  started(cellId: string): void {
    this.#cellId = cellId;
    if (this.#signal?.aborted) this.#terminate();
    else this.#signal?.addEventListener("abort", this.#terminate);
  }

  notify(text: string): void {
    this.guard(() => this.#options.onNotification?.(text));
  }

  closed(): void {
    this.#signal?.removeEventListener("abort", this.#terminate);
  }

  guard(callback: () => unknown): void {
    if (this.failure) return;
    try {
      const result = this.#caller.runInAsyncScope(callback);
      if (result instanceof Promise) result.catch(this.#fail);
    } catch (error) {
      this.#fail(error);
    }
  }

  readonly #fail = (error: unknown): void => {
    this.failure ??= { error };
    this.#terminate();
  };

  readonly #terminate = (): void => {
    if (this.#cellId === undefined) return;
    this.tools.stop();
    this.termination ??= this.#backend.terminate(this.#cellId);
    this.termination.catch(() => {}); // The cell's observer meets the same failure.
  };
}
