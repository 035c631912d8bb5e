import type { Admission } from "../admission/admit.js";
import { type RunRequest, type Subject, termsOf } from "../admission/terms.js";
import {
  type CellDelegate,
  type CellRequest,
  missingCell,
  type Mode,
  type Outcome,
  type YieldPolicy,
  type SessionBackend,
  type SessionEnding,
} from "../backend/backend.js";
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { type CellLimits, narrowLimits } from "../contract/limits.js";
import type { CellJournal, JournalSource } from "../journal/cell-journal.js";
import { recordTo } from "../journal/recorder.js";
import type { JournalStore } from "../journal/stores/store.js";
import { Attester } from "../seal/attester.js";
import { Cell, type SessionState } from "./cell/cell.js";
import type { Counters } from "./counters.js";
import type { RequestFeed, Subscriber } from "./feed/feed.js";
import type { MemoryBudget } from "./memory-budget.js";
import type { Shares } from "./shares.js";
import { SessionStore } from "./store.js";
import type { Pool } from "./workers/pool.js";

/** A `draft` session runs the source of a job that has not been pinned yet. */
export type SessionKind = Mode | "draft";

export interface SessionSetup extends Pick<RunRequest, "sandbox"> {
  /** Can only narrow the runtime's. */
  limits?: Partial<CellLimits> | undefined;
  store?: Readonly<Record<string, unknown>> | undefined;
  tenant?: string | undefined;
  /** Whose share of the runtime it uses, where a tenant's name is not enough to tell. */
  share?: string | undefined;
  /** For a session of one cell, whose timers and `timeoutMs` stand still while this is held. */
  clock?: SessionState["clock"];
  /** Throws a `SealrunError` to refuse a request: `limit_exceeded`, or else `unavailable`. */
  gate?: (() => void) | undefined;
  /** Hears of this session's requests, after the runtime's own subscribers. */
  subscriber?: Subscriber | undefined;
  /** These two are for a request that has none of its own. */
  journal?: JournalSource | undefined;
  pinName?: string | undefined;
}

export interface SessionOwner extends Pick<SessionState, "budget" | "pool"> {
  readonly settings: Settings;
  readonly admission: Admission;
  readonly feed: RequestFeed;
  readonly givesReceipts: boolean;
  readonly counters: Counters;
  readonly journals: JournalStore;
  readonly warn: (message: string) => void;
  /** Throws as a session's `gate` does. */
  requireRoomFor(session: LocalSession): void;
  readonly cellCount: Shares;
  closed(session: LocalSession): void;
}

function rejectedBy(error: unknown): SessionEnding {
  if (!(error instanceof SealrunError)) throw error;
  return { category: "unavailable", error: "unavailable", rejection: error };
}

let lastSessionSerial = 0;

/** The cells and the store of one session in this runtime. */
export class LocalSession implements SessionBackend, SessionState {
  readonly mode: Mode;
  readonly isLocal = true;
  readonly tenant: string | undefined;
  readonly share: string | undefined;
  readonly clock: SessionState["clock"];
  readonly budget: MemoryBudget;
  readonly pool: Pool;
  readonly store: SessionStore;
  readonly counters: Counters;
  openCalls = 0;
  readonly #owner: SessionOwner;
  readonly #kind: SessionKind;
  readonly #setup: SessionSetup;
  readonly #limits: CellLimits;
  readonly #cells = new Map<string, Cell>();
  readonly #serial = ++lastSessionSerial;
  #lastCellId = 0;
  #closing: Promise<void> | undefined;

  constructor(owner: SessionOwner, kind: SessionKind, setup: SessionSetup) {
    this.#owner = owner;
    this.#kind = kind;
    this.#setup = setup;
    this.#limits = narrowLimits(owner.settings.limits, setup.limits ?? {});
    this.mode = kind === "reference" ? kind : "raw";
    this.tenant = setup.tenant;
    this.share = setup.share ?? setup.tenant;
    this.clock = setup.clock;
    this.budget = owner.budget;
    this.pool = owner.pool;
    this.store = new SessionStore(this.#limits.storeBytes, owner.budget);
    this.counters = owner.counters;
  }

  get givesReceipts(): boolean {
    return this.#owner.givesReceipts;
  }

  /** A reference gets a process that has run nothing else. A session may well end after one cell. */
  get #workerOwner(): string | undefined {
    if (this.mode === "reference") return undefined;
    if (this.share !== undefined) return `tenant ${this.share}`;
    return this.#lastCellId > 0 ? `session ${this.#serial}` : undefined;
  }

  #subjectOf({ text, code }: CellRequest): Subject {
    const kind = this.#kind;
    if (kind === "reference") {
      return { kind, attester: new Attester(text, this.#limits.sourceBytes) };
    }
    return code ? { kind: "code", text, dialect: code.dialect } : { kind, text };
  }

  /**
   * Throws at once for raw source that a gate refuses, before the delegate hears anything. A
   * reference gets an ending instead, so that it is attested.
   */
  execute(request: CellRequest, delegate: CellDelegate): Promise<Outcome> {
    if (this.#closing) throw new SealrunError("closed", "the session is closed");
    const { mode, tenant, store } = this;
    const { feed, admission, settings, journals, warn } = this.#owner;
    const { limits = {}, sandbox, gate, subscriber } = this.#setup;
    const { text, tools, pinName = this.#setup.pinName, wantsReceipt, inputJson } = request;
    const { journal: name, returnsStore } = request;
    const source =
      name === undefined
        ? this.#setup.journal
        : recordTo({ journals, name: () => name, isResumable: true });
    const subject = this.#subjectOf(request);
    const { recorded, canPause } = source ?? {};
    const run = { ...subject, tools, limits, sandbox, recorded, canPause };
    const terms = termsOf(run, settings);
    const announced = { mode, text, pinName, wantsReceipt, inputJson };

    let journal: CellJournal | undefined;
    let refusal: SessionEnding | undefined;
    try {
      this.#owner.requireRoomFor(this);
      gate?.();
      try {
        journal = source?.open({
          mode,
          request,
          terms,
          policy: settings.policy,
          warn,
          tenant,
          store,
        });
      } catch (error) {
        // A caller that named the journal is told why, whatever the mode.
        if (name === undefined) throw error;
        refusal = rejectedBy(error);
      }
    } catch (error) {
      if (!(error instanceof SealrunError) || error.code === "invalid_settings") throw error;
      refusal = { category: error.code === "limit_exceeded" ? error.code : "unavailable" };
      if (mode === "raw") {
        feed.refuse(announced, { ...refusal, error: error.message });
        throw error;
      }
    }

    const attester = subject.kind === "reference" ? subject.attester : undefined;
    const runId = journal?.runId ?? (attester && crypto.randomUUID());
    const listener = feed.accept(
      { ...announced, runId, journal, terms, reference: attester?.reference, store },
      subscriber,
    );
    const parts = {
      terms,
      delegate,
      listener,
      attester,
      inputJson,
      journal,
      returnsStore,
      isCode: subject.kind === "code",
      owner: this.#workerOwner,
      depth: request.depth ?? 0,
    };
    const cell = new Cell(String(++this.#lastCellId), this, parts);
    this.#cells.set(cell.id, cell);
    this.#owner.cellCount.add(this.share, 1);
    const outcome = cell.observe(request);
    delegate.started(cell.id);
    cell.begin((candidate) => {
      const admit = () => refusal ?? admission.admit(run, terms, candidate);
      return journal?.created?.then(admit, rejectedBy) ?? admit();
    });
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

  collected(cell: Cell): void {
    this.#cells.delete(cell.id);
    this.#owner.cellCount.add(this.share, -1);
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
}
