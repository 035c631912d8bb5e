import { SealrunError } from "../contract/errors.js";
import type { CellLimits } from "../contract/limits.js";
import { ruleSetOf } from "../contract/rules.js";
import type { CellJournal, JournalTerms, OpenJournal } from "../journal/cell-journal.js";
import { recordTo } from "../journal/recorder.js";
import { applyGrants, type Terms } from "../policy/grants.js";
import { Attester } from "../seal/attester.js";
import { isProgram } from "../seal/reference.js";
import {
  type CellDelegate,
  type CellRequest,
  missingCell,
  type Mode,
  type Outcome,
  type YieldPolicy,
  type SessionBackend,
} from "../session/backend.js";
import type { Decision } from "./admission.js";
import { Cell, type SessionState } from "./cell.js";
import type { Counters } from "./counters.js";
import type { MemoryBudget } from "./memory-budget.js";
import type { Observer, Subscriber } from "./observer.js";
import { SessionStore } from "./store.js";

/** Throws a `SealrunError` to refuse a request: `limit_exceeded`, or else `unavailable`. */
export type Gate = (mode: Mode) => void;

export interface SessionRules extends Omit<Terms, "tools" | "rules"> {
  /** For a raw session whose source is a job that has not been pinned yet. */
  runsDrafts?: boolean | undefined;
  codeLimits: CellLimits;
  tenant?: string | undefined;
  /** These two apply to this session's requests, after the runtime's own. */
  gate?: Gate | undefined;
  subscriber?: Subscriber | undefined;
  /** These two are for a request that has none of its own. */
  journal?: OpenJournal | undefined;
  pinName?: string | undefined;
}

export interface SessionOwner {
  readonly observer: Observer;
  /** Asked as a request arrives, and again as it leaves the queue for a worker. */
  readonly gates: Gate[];
  readonly budget: MemoryBudget;
  requireRoomForCell(): void;
  readonly givesReceipts: boolean;
  readonly counters: Counters;
  admit(
    request: CellRequest,
    terms: JournalTerms,
    reuseKey?: number,
    attester?: Attester,
  ): Decision;
  cellCountChanged(change: number): void;
  closed(session: LocalSession): void;
}

let lastSessionSerial = 0;

/** The cells and the store of one session in this runtime. */
export class LocalSession implements SessionBackend, SessionState {
  readonly mode: Mode;
  readonly isLocal = true;
  readonly tenant: string | undefined;
  readonly budget: MemoryBudget;
  readonly store: SessionStore;
  readonly counters: Counters;
  openCalls = 0;
  readonly #owner: SessionOwner;
  readonly #rules: SessionRules;
  readonly #cells = new Map<string, Cell>();
  readonly #serial = ++lastSessionSerial;
  #lastCellId = 0;
  #closing: Promise<void> | undefined;

  constructor(owner: SessionOwner, mode: Mode, rules: SessionRules) {
    this.#rules = rules;
    this.#owner = owner;
    this.mode = mode;
    this.tenant = rules.tenant;
    this.budget = owner.budget;
    this.store = new SessionStore(rules.limits.storeBytes, owner.budget);
    this.counters = owner.counters;
  }

  get givesReceipts(): boolean {
    return this.#owner.givesReceipts;
  }

  #termsFor({ code, tools }: CellRequest, attester: Attester | undefined): Terms {
    const { limits, codeLimits, allowEval, globals, sandbox, runsDrafts } = this.#rules;
    const rules = ruleSetOf(code ? "code" : runsDrafts ? "draft" : this.mode);
    const offered = { rules, tools, limits, allowEval, globals, sandbox };
    if (isProgram(attester?.reference)) return applyGrants(attester.reference, offered);
    return code && !code.dialect ? { ...offered, limits: codeLimits } : offered;
  }

  #openJournal(request: CellRequest, terms: Terms) {
    const { journal: path } = request;
    const open =
      path === undefined ? this.#rules.journal : recordTo({ path: () => path, isResumable: true });
    return open?.({ mode: this.mode, request, terms, tenant: this.tenant, store: this.store });
  }

  /** A worker has one tenant. A session with none may well end after its first cell. */
  get #reuseKey(): number | undefined {
    if (this.tenant !== undefined) return 0;
    return this.#lastCellId > 0 ? this.#serial : undefined;
  }

  /**
   * Throws at once for raw source that a gate refuses, before the delegate hears anything. A
   * reference gets an ending instead, so that it is attested.
   */
  execute(request: CellRequest, delegate: CellDelegate): Promise<Outcome> {
    if (this.#closing) throw new SealrunError("closed", "the session is closed");
    const { observer } = this.#owner;
    const { program, pinName = this.#rules.pinName, wantsReceipt, inputJson } = request;
    const observed = { mode: this.mode, program, pinName, wantsReceipt, inputJson };
    const attester =
      this.mode === "raw"
        ? undefined
        : new Attester(program, this.#rules.limits.sourceBytes, request.knowsPrograms);
    const offered = this.#termsFor(request, attester);
    let journal: CellJournal | undefined;
    const refusal = this.#ask([
      () => this.#owner.requireRoomForCell(),
      ...this.#owner.gates,
      this.#rules.gate,
      () => (journal = this.#openJournal(request, offered)),
    ]);
    if (refusal?.code === "invalid_settings") throw refusal;
    const category = refusal?.code === "limit_exceeded" ? "limit_exceeded" : "unavailable";
    if (refusal && this.mode === "raw") {
      observer.refuse(observed, { category, error: refusal.message });
      throw refusal;
    }
    const terms = journal?.terms ?? offered;
    const decision = refusal
      ? ({ category } as const)
      : this.#owner.admit(request, terms, this.#reuseKey, attester);
    const listener = observer.accept(
      { ...observed, journal, terms, reference: attester?.reference, store: this.store },
      this.#rules.subscriber,
    );
    const cell = new Cell(String(++this.#lastCellId), this, {
      rules: terms.rules,
      tools: terms.tools,
      limits: terms.limits,
      delegate,
      listener,
      attester,
      inputJson,
      journal,
    });
    this.#cells.set(cell.id, cell);
    this.#owner.cellCountChanged(1);
    const outcome = cell.observe(request);
    delegate.started(cell.id);
    cell.begin(decision);
    return outcome;
  }

  /** Throws at once if the cell has an observer. */
  wait(cellId: string, policy: YieldPolicy): Promise<Outcome> {
    return this.#cells.get(cellId)?.observe(policy) ?? Promise.resolve(missingCell(cellId));
  }

  terminate(cellId: string): Promise<Outcome> {
    return this.#cells.get(cellId)?.terminate() ?? Promise.resolve(missingCell(cellId));
  }

  /** Makes a cell's observer yield now. */
  yield(cellId: string): void {
    this.#cells.get(cellId)?.observation.yield();
  }

  /** Fails a cell's observer, and leaves the cell running. */
  abandon(cellId: string, error: Error): void {
    this.#cells.get(cellId)?.observation.abandon(error);
  }

  get mayStartCell(): boolean {
    return this.#ask(this.#owner.gates) === undefined;
  }

  collected(cell: Cell): void {
    this.#cells.delete(cell.id);
    this.#owner.cellCountChanged(-1);
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    // Set first: a tool that hears of its cancellation must find the session closed.
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#closing = promise;
    this.#owner.closed(this);
    this.store[Symbol.dispose]();
    void this.terminateAll().then(resolve);
    return promise;
  }

  async terminateAll(): Promise<void> {
    await Promise.all([...this.#cells.values()].map((cell) => cell.terminate()));
  }

  #ask(gates: (Gate | undefined)[]): SealrunError | undefined {
    try {
      for (const gate of gates) gate?.(this.mode);
      return undefined;
    } catch (error) {
      if (error instanceof SealrunError) return error;
      throw error;
    }
  }
}
