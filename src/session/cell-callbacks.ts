import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import type {
  CellDelegate,
  CellRequest,
  Ending,
  Outcome,
  SessionBackend,
} from "../backend/backend.js";
import { ToolRunner } from "../tools/runner.js";
import { checkHooks, type ToolHooks, type Tools } from "../tools/tools.js";
import type { ValueRules } from "../values/codec.js";

export interface CellOptions extends ToolHooks {
  /** Replaces the session's tools for this cell. */
  tools?: Tools | undefined;
  /** Terminates the cell, which then ends as `cancelled`. */
  signal?: AbortSignal | undefined;
  /** Hears the program's `notify()`. */
  onNotification?: (text: string) => void;
  /** A new file, in which the run is recorded so that it can be shown, replayed and resumed. */
  journal?: string | undefined;
}

/** What a session gives each of its cells. */
export interface SessionTools {
  tools: Tools;
  hooks: ToolHooks[];
}

/** The cell whose tool or hook is running. */
const nesting = new AsyncLocalStorage<{ depth: number; tenant: string | undefined }>();

export const callersTenant = (): string | undefined => nesting.getStore()?.tenant;

/**
 * One cell's side of the user's callbacks. The first of them to throw terminates the cell. All run
 * in the async context of the call that started the cell, and not in that of the pipe or socket
 * that brought the event, which some other user's call may have opened.
 */
export class CellCallbacks implements CellDelegate {
  readonly tools: ToolRunner;
  termination: Promise<Outcome> | undefined;
  failure: { error: unknown } | undefined;
  readonly #backend: SessionBackend;
  readonly #options: CellOptions;
  readonly #depth = (nesting.getStore()?.depth ?? -1) + 1;
  readonly #caller: AsyncResource;
  #cellId: string | undefined;

  constructor(
    backend: SessionBackend,
    session: SessionTools,
    options: CellOptions,
    code?: ValueRules,
  ) {
    // Found out any later, it would leave a cell half started.
    if (options.signal && typeof options.signal.addEventListener !== "function") {
      throw new TypeError('"signal" must be an AbortSignal');
    }
    if (
      options.journal !== undefined &&
      (typeof options.journal !== "string" || !backend.isLocal)
    ) {
      throw new TypeError('"journal" must be a path, and only a local runtime can write one');
    }
    const hooks = [...session.hooks, checkHooks(options)];
    const listeners = hooks.flatMap(({ onToolCall }) => onToolCall ?? []);
    this.tools = new ToolRunner(options.tools ?? session.tools, {
      approveHooks: hooks.flatMap(({ approve }) => approve ?? []),
      report: (report) => listeners.forEach((listener) => this.guard(() => listener(report))),
      fail: this.#fail,
      code,
    });
    this.#backend = backend;
    const cell = { depth: this.#depth, tenant: backend.tenant };
    this.#caller = nesting.run(cell, () => new AsyncResource("SealrunCell"));
    this.#options = options;
  }

  /** What the cell's request says of these callbacks. */
  get request(): Pick<CellRequest, "tools" | "journal" | "asksApproval" | "depth"> {
    const { specs: tools, asksApproval } = this.tools;
    return { tools, asksApproval, journal: this.#options.journal, depth: this.#depth };
  }

  /** What only this side knows of an ending. A host does not say which calls it left open. */
  additionsTo({ category, attestation }: Ending): Pick<Ending, "paused" | "effects"> {
    const paused = this.tools.paused.toSorted((a, b) => a.callId - b.callId);
    return {
      ...(category === "cancelled" && paused.length > 0 && { paused }),
      ...(attestation && this.tools.hasDoubt && { effects: "unknown" }),
    };
  }

  callTool: CellDelegate["callTool"] = (call) =>
    void this.#caller.runInAsyncScope(() => this.tools.call(call));
  cancelTool: CellDelegate["cancelTool"] = (call) =>
    this.#caller.runInAsyncScope(() => this.tools.cancel(call));

  started(cellId: string): void {
    this.#cellId = cellId;
    const { signal } = this.#options;
    if (signal?.aborted) this.#terminate();
    else signal?.addEventListener("abort", this.#terminate);
  }

  notify(text: string): void {
    this.guard(() => this.#options.onNotification?.(text));
  }

  closed(): void {
    this.#options.signal?.removeEventListener("abort", this.#terminate);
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
