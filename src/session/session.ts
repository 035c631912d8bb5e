// The session that the library's users hold, the same over the local runtime and a remote host.
import {
  type CellRequest,
  type Ending,
  type Outcome,
  type OutputItem,
  type ReceiptRequest,
  referenceText,
  type SessionBackend,
  type SessionEnding,
  type YieldPolicy,
} from "../backend/backend.js";
import type { Dialect } from "../backend/code-protocol.js";
import { receiptRequestOf } from "../backend/receipt-request.js";
import { type CodeResult, type LogLine, logLineOf, toCodeResult } from "../code/result.js";
import { SealrunError } from "../contract/errors.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { type Attestation, attestUnparsed } from "../seal/attestation.js";
import type { Reference } from "../seal/reference.js";
import { inRunSpan } from "../tools/spans.js";
import type { CallCounts } from "../tools/tally.js";
import { TOOL_HOOKS, type ToolHooks, type Tools } from "../tools/tools.js";
import {
  CellCallbacks,
  type CellOptions,
  type LoneRun,
  type SessionTools,
} from "./cell-callbacks.js";

export interface RunOptions extends CellOptions {
  /** Hears each item as it comes. The result holds them all as well. */
  onOutput?: (item: OutputItem) => void;
  /** Asks for a signed receipt of a reference. If none can be given, nothing runs. */
  receipt?: boolean | ReceiptRequest | undefined;
}

export interface CodeOptions extends CellOptions {
  /** Hears each line of the console as it comes. The result holds them all as well. */
  onLog?: ((line: LogLine) => void) | undefined;
}

export interface WaitOptions {
  /** How long to observe before the outcome is `yielded`. The default is 10,000. */
  yieldMs?: number;
}

export interface RunResult extends Ending {
  output: OutputItem[];
  calls: CallCounts;
}

export interface AttestedResult extends RunResult {
  attestation: Attestation;
}

/** Cells that share a store. Every cell has fresh globals. */
export interface Session<Given, Result extends RunResult> extends AsyncDisposable {
  /** Runs a cell to its end. */
  run(given: Given, options?: RunOptions): Promise<Result>;
  /** Starts a cell, and observes it until it ends or yields. */
  execute(given: Given, options?: Omit<CellOptions, "journal"> & WaitOptions): Promise<Outcome>;
  /** Observes a cell that has yielded. A cell has one observer at a time. */
  wait(cellId: string, options?: WaitOptions): Promise<Outcome>;
  terminate(cellId: string): Promise<Outcome>;
  /** Terminates every cell. */
  close(): Promise<void>;
}

export interface RawSession extends Session<string, RunResult> {
  /** Runs a model's text. Whatever the text is, its failure is a result and not an error. */
  runCode(code: string, options?: CodeOptions): Promise<CodeResult>;
}

/** Takes a source reference or a program, or its JSON text. */
export type ReferenceSession = Session<Reference | string, AttestedResult>;

type RequestParts = Pick<CellRequest, "code" | "wantsReceipt" | "returnsStore">;

const DEFAULT_YIELD_MS = 10_000;
export const CELL_OPTIONS = ["tools", "signal", "onNotification", ...TOOL_HOOKS];
export const CODE_OPTIONS = [...CELL_OPTIONS, "journal", "onLog"];
export const RUN_OPTIONS = [...CELL_OPTIONS, "journal", "onOutput", "receipt"];

/** `Result` is `AttestedResult` over a reference backend, whose every ending is attested. */
export class UserSession<Result extends RunResult> implements Session<Reference | string, Result> {
  readonly #backend: SessionBackend;
  readonly #tools: SessionTools & LoneRun;
  /** Nobody else can read the store of such a session, so `runCode` gives it back. */
  readonly #isLone: boolean;

  constructor(backend: SessionBackend, tools: Tools, hooks: ToolHooks[] = [], lone?: LoneRun) {
    this.#backend = backend;
    this.#tools = { tools, hooks, ...lone };
    this.#isLone = lone !== undefined;
  }

  run(given: Reference | string, options: RunOptions = {}): Promise<Result> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- see the class's comment
    return inRunSpan(this.#backend.mode, () => this.#run(given, options)) as Promise<Result>;
  }

  async #run(given: Reference | string, options: RunOptions): Promise<RunResult> {
    refuseUnknownOptions(options, RUN_OPTIONS);
    const wantsReceipt = receiptRequestOf(options.receipt, this.#backend);
    const callbacks = new CellCallbacks(this.#backend, this.#tools, options);
    return this.#runToEnd(given, callbacks, { onOutput: options.onOutput, wantsReceipt });
  }

  runCode(code: string, options: CodeOptions = {}): Promise<CodeResult> {
    return UserSession.runDialect(this, code, options);
  }

  /** For the adapters. It is static so that a user's session does not offer it. */
  static runDialect(
    session: UserSession<RunResult>,
    code: string,
    options: CodeOptions,
    dialect?: Dialect,
  ): Promise<CodeResult> {
    return inRunSpan("code", () => session.#runCode(code, options, dialect));
  }

  async #runCode(code: string, options: CodeOptions, dialect?: Dialect): Promise<CodeResult> {
    refuseUnknownOptions(options, CODE_OPTIONS);
    if (typeof code !== "string") throw new TypeError("the code must be a string");
    if (this.#backend.mode !== "raw") throw new TypeError("runCode needs a raw session");
    const { onLog } = options;
    if (onLog !== undefined && typeof onLog !== "function") {
      throw new TypeError('"onLog" must be a function');
    }
    const callbacks = new CellCallbacks(this.#backend, this.#tools, options, {
      code: dialect?.values ?? "bytes",
      labels: dialect?.names,
    });
    const onOutput =
      onLog &&
      ((item: OutputItem) => {
        const line = logLineOf(item);
        return line && onLog(line);
      });
    const request = { onOutput, code: { dialect }, returnsStore: this.#isLone };
    const run = await this.#runToEnd(code, callbacks, request);
    return toCodeResult(run, dialect ? undefined : callbacks.tools);
  }

  async #runToEnd(
    given: Reference | string,
    callbacks: CellCallbacks,
    { onOutput, ...request }: { onOutput: RunOptions["onOutput"] } & RequestParts,
  ): Promise<RunResult & SessionEnding> {
    const policy = { yieldMs: Infinity, isStreaming: onOutput !== undefined };
    const output: OutputItem[] = [];
    const { signal } = callbacks.request;
    let outcome: Outcome;
    try {
      signal?.throwIfAborted();
      outcome = await this.#start(given, { ...policy, ...request }, callbacks);
    } catch (error) {
      if (!signal?.aborted || error !== signal.reason) throw error;
      return this.#cancelledBeforeStart(given, callbacks);
    }
    for (;;) {
      // A termination that fell between two observations has collected the cell.
      if (outcome.state === "missing" && callbacks.termination) {
        outcome = await callbacks.termination;
      }
      for (const item of outcome.output) {
        output.push(item);
        callbacks.guard(() => onOutput?.(item));
      }
      if (outcome.state !== "yielded") break;
      outcome = await this.#backend.wait(outcome.cellId, policy);
    }
    if (callbacks.failure) throw callbacks.failure.error;
    if (outcome.state !== "ended") {
      throw new SealrunError("outcome_unknown", "the cell's result was collected elsewhere");
    }
    const { state: _state, cellId: _cellId, rejection, declined: _declined, ...ending } = outcome;
    if (rejection) throw new SealrunError(rejection.code, rejection.message);
    return { ...ending, ...callbacks.additionsTo(outcome), output, calls: callbacks.tally.counts };
  }

  async execute(
    given: Reference | string,
    options: Omit<CellOptions, "journal"> & WaitOptions = {},
  ): Promise<Outcome> {
    refuseUnknownOptions(options, [...CELL_OPTIONS, "yieldMs"]);
    const callbacks = new CellCallbacks(this.#backend, this.#tools, options);
    options.signal?.throwIfAborted();
    const outcome = await this.#start(given, yieldPolicyOf(options), callbacks);
    if (callbacks.failure) throw callbacks.failure.error;
    return outcome;
  }

  async wait(cellId: string, options: WaitOptions = {}): Promise<Outcome> {
    refuseUnknownOptions(options, ["yieldMs"]);
    return this.#backend.wait(cellId, yieldPolicyOf(options));
  }

  terminate(cellId: string): Promise<Outcome> {
    return this.#backend.terminate(cellId);
  }

  close(): Promise<void> {
    return this.#backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #start(given: Reference | string, policy: YieldPolicy & RequestParts, callbacks: CellCallbacks) {
    if (this.#backend.mode === "raw" && typeof given !== "string") {
      throw new TypeError("a raw session runs source text; open a reference session for this");
    }
    const request = { ...policy, ...callbacks.request, text: referenceText(given) };
    return this.#backend.execute(request, callbacks);
  }

  #cancelledBeforeStart(given: Reference | string, { tally }: CellCallbacks): RunResult {
    const calls = tally.counts;
    const result: RunResult = { category: "cancelled", error: "cancelled", output: [], calls };
    if (this.#backend.isLocal) result.usage = { cpuMs: 0, wallMs: 0, queueMs: 0, peakHeapBytes: 0 };
    if (this.#backend.mode === "raw") return result;
    result.attestation = attestUnparsed(referenceText(given), "cancelled");
    return result;
  }
}

function yieldPolicyOf({ yieldMs = DEFAULT_YIELD_MS }: WaitOptions): YieldPolicy {
  if (!(yieldMs >= 0)) throw new RangeError("yieldMs must be zero or more");
  return { yieldMs };
}
