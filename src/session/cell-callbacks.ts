import type { CellDelegate, Outcome, SessionBackend } from "./backend.js";
import { ToolRunner } from "./tool-runner.js";
import { checkHooks, type ToolHooks, type Tools } from "./tools.js";
import type { ValueCodec } from "./value-codec.js";

export interface CellOptions extends ToolHooks {
  /** Replaces the session's tools for this cell. */
  tools?: Tools | undefined;
  /** Terminates the cell, which then ends as `cancelled`. */
  signal?: AbortSignal | undefined;
  /** Hears the program's `notify()`. */
  onNotification?: (text: string) => void;
}

/** What a session gives each of its cells. */
export interface SessionTools {
  tools: Tools;
  hooks: ToolHooks[];
}

/** One cell's side of the user's callbacks. The first of them to throw terminates the cell. */
export class CellCallbacks implements CellDelegate {
  readonly tools: ToolRunner;
  termination: Promise<Outcome> | undefined;
  failure: { error: unknown } | undefined;
  readonly #backend: SessionBackend;
  readonly #options: CellOptions;
  #cellId: string | undefined;

  constructor(
    backend: SessionBackend,
    session: SessionTools,
    options: CellOptions,
    codec?: ValueCodec,
  ) {
    // Found out any later, it would leave a cell half started.
    if (options.signal && typeof options.signal.addEventListener !== "function") {
      throw new TypeError('"signal" must be an AbortSignal');
    }
    const hooks = [...session.hooks, checkHooks(options)];
    const listeners = hooks.flatMap(({ onToolCall }) => onToolCall ?? []);
    this.tools = new ToolRunner(options.tools ?? session.tools, {
      approvers: hooks.flatMap(({ approve }) => approve ?? []),
      report: (report) => listeners.forEach((listener) => this.guard(() => listener(report))),
      fail: this.#fail,
      codec,
    });
    this.#backend = backend;
    this.#options = options;
  }

  callTool: CellDelegate["callTool"] = (call) => void this.tools.call(call);
  cancelTool: CellDelegate["cancelTool"] = (call) => this.tools.cancel(call);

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
      const result = callback();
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
    this.termination ??= this.#backend.terminate(this.#cellId);
    this.termination.catch(() => {}); // The cell's observer meets the same failure.
  };
}
