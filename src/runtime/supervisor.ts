// Everything that one runtime owns: the root, the workers and the sessions.
import { Admission, type FindInputFault } from "../admission/admit.js";
import type { Mode } from "../backend/backend.js";
import { checkCellLimits, type Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { wireRefusal } from "../contract/refusals.js";
import { EvidenceLog, type EvidenceOptions } from "../evidence/evidence-log.js";
import type { JournalSource, Region } from "../journal/cell-journal.js";
import { journalsIn } from "../journal/directory.js";
import { currentRegion } from "../journal/recorder.js";
import type { ResumeRequest } from "../journal/resume-request.js";
import { ResumableJournal } from "../journal/resume.js";
import { journalStoreOf } from "../journal/stores/choice.js";
import type { JournalStore } from "../journal/stores/store.js";
import { processWarning } from "../plumbing/terminal.js";
import { readSigningKey } from "../receipt/keys.js";
import { Root } from "../seal/root.js";
import type { Counters } from "./counters.js";
import { evidenceSubscriber } from "./feed/evidence.js";
import { RequestFeed, type Subscriber } from "./feed/feed.js";
import { Signer, type Signing, type ToolFiles } from "./feed/signer.js";
import { findInputFault } from "./input-check.js";
import {
  LocalSession,
  type SessionKind,
  type SessionOwner,
  type SessionSetup,
} from "./local-session.js";
import { MemoryBudget } from "./memory-budget.js";
import { findRootFault } from "./root-fault.js";
import { Shares } from "./shares.js";
import { type Need, Pool } from "./workers/pool.js";

/** What an entry point adds to the settings. None of it can loosen them. */
export interface Wiring extends Omit<EvidenceOptions, "signLine"> {
  /** Hears of every request, after it is signed and recorded. */
  subscriber?: Subscriber | undefined;
  /** For a host that is not trusted with the key. */
  signElsewhere?: Signing | undefined;
  /** For receipts. */
  toolFiles?: ToolFiles | undefined;
  /** Tells the operator something. The default is a process warning. */
  warn?: ((message: string) => void) | undefined;
}

/** A raw cell's error may go to a model, so only the operator hears what was kept out of it. */
const warnOfWithheld =
  (warn: (message: string) => void): Subscriber =>
  ({ mode, journal }) =>
    mode === "raw" && journal
      ? { ended: ({ error = "", cause }) => cause && !error.includes(cause) && warn(cause) }
      : undefined;

/** Every entry point gets its runtime here, with each of the settings applied. */
export function buildRuntime(settings: Settings, wiring: Wiring = {}): Supervisor {
  return new Supervisor(settings, wiring);
}

export type { Supervisor };

class Supervisor implements SessionOwner, AsyncDisposable {
  readonly settings: Settings;
  readonly counters: Counters = { isolatesClaimed: 0, parses: 0, toolCalls: 0 };
  readonly admission: Admission;
  readonly feed: RequestFeed;
  readonly evidence: EvidenceLog | undefined;
  readonly givesReceipts: boolean;
  readonly budget: MemoryBudget;
  readonly pool: Pool;
  readonly cellCount: Shares;
  readonly journals: JournalStore;
  readonly warn: (message: string) => void;
  readonly #root: Root | undefined;
  readonly #journalDir: JournalSource | undefined;
  readonly #sessions = new Set<LocalSession>();
  readonly #closed = new AbortController();
  readonly #sessionCount: Shares;
  #closing: Promise<void> | undefined;

  constructor(settings: Settings, wiring: Wiring) {
    const { root, signingKey, host } = settings;
    const sign = signingKey === undefined ? wiring.signElsewhere : readSigningKey(signingKey);
    const { cells, sessions, cellsPerTenant } = settings.limits;
    this.settings = settings;
    this.journals = journalStoreOf(settings);
    this.cellCount = new Shares(cells, cellsPerTenant);
    this.#sessionCount = new Shares(sessions, cellsPerTenant);
    const { warn = processWarning } = wiring;
    this.warn = warn;
    this.admission = new Admission(settings, this.findInputFault);
    const forLog = { ...wiring, signLine: sign?.signLine };
    this.evidence =
      host.evidence === undefined ? undefined : new EvidenceLog(host.evidence, forLog);
    this.#journalDir =
      host.journalDir === undefined ? undefined : journalsIn(host.journalDir, warn);
    this.givesReceipts = sign !== undefined;
    this.feed = new RequestFeed(
      sign && new Signer(sign, this.evidence !== undefined, wiring.toolFiles).subscriber,
      this.evidence && evidenceSubscriber(this.evidence),
      warnOfWithheld(warn),
      wiring.subscriber,
    );
    this.budget = new MemoryBudget(settings.limits.totalMemoryMb);
    this.#root = root === undefined ? undefined : new Root(root);
    this.pool = new Pool(settings, this.#root, this.budget, warn);
  }

  readonly findInputFault: FindInputFault = async (schema, cell, isClosed) => {
    const signal = AbortSignal.any([cell.signal, this.#closed.signal]);
    return findInputFault(schema, { ...cell, signal }, isClosed, this);
  };

  get servesReferences(): boolean {
    return this.#root !== undefined;
  }

  /** Starts the worker that the first cell is likeliest to need. */
  warmUp(mode: Mode = this.settings.referenceOnly ? "reference" : "raw"): void {
    this.pool.warmUp(...this.#usualNeed(mode));
  }

  /** A journaled cell has the time zone and the locale of its journal, and so a template of its own. */
  #usualNeed(mode: Mode): [Need, Region | undefined] {
    const { limits, globals, allowEval } = this.settings;
    const isReference = mode === "reference";
    const need = {
      memoryMb: limits.memoryMb,
      globals,
      isReference,
      allowEval: allowEval || !isReference,
    };
    return [need, this.#journalDir && currentRegion()];
  }

  /** Why it cannot serve: one of its modes has no worker that answers, or its root is gone. */
  async findFault(): Promise<string | undefined> {
    const { root, referenceOnly } = this.settings;
    if (this.#closing) return "the runtime is closed";
    const modes = (["raw", "reference"] as const).filter((mode) =>
      mode === "raw" ? !referenceOnly : root,
    );
    const workerFaults = await Promise.all(
      modes.map(async (mode) => {
        const fault = await this.pool.findFault(...this.#usualNeed(mode));
        return fault && `no ${mode} worker answers: ${fault}`;
      }),
    );
    const rootFault = this.#root && root && (await findRootFault(this.#root, root));
    return rootFault ?? workerFaults.find(Boolean);
  }

  openSession(kind: SessionKind, { store = {}, ...setup }: SessionSetup = {}): LocalSession {
    if (this.#closing) throw new SealrunError("closed", "the runtime is closed");
    this.admission.requireServed(kind);
    if (!this.#sessionCount.hasRoom(setup.share ?? setup.tenant)) {
      throw wireRefusal("code-mode host", "has too many", "open sessions");
    }
    if (store instanceof Map) throw new TypeError("store must be a plain object");
    if (setup.tenant !== undefined && typeof setup.tenant !== "string") {
      throw new TypeError('"tenant" must be a string');
    }
    const session = new LocalSession(this, kind, {
      ...setup,
      limits: checkCellLimits(setup.limits),
      journal: setup.journal ?? this.#journalDir,
    });
    try {
      for (const [key, value] of Object.entries(store ?? {})) session.store.set(key, value);
    } catch (error) {
      session.store[Symbol.dispose]();
      throw error;
    }
    this.#sessions.add(session);
    this.#sessionCount.add(session.share, 1);
    return session;
  }

  async holdJournal(name: string, request?: ResumeRequest): Promise<ResumableJournal> {
    if (this.#closing) throw new SealrunError("closed", "the runtime is closed");
    return await ResumableJournal.hold(this.journals, name, this.settings.policy, request);
  }

  /** Cancels every cell, and leaves the sessions open. */
  async terminateAll(): Promise<void> {
    await Promise.all([...this.#sessions].map((session) => session.terminateAll()));
  }

  closed(session: LocalSession): void {
    this.#sessions.delete(session);
    this.#sessionCount.add(session.share, -1);
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    // Set first: a tool that hears of its cancellation must find the runtime closed.
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#closing = promise;
    resolve(this.#close());
    return promise;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  requireRoomFor({ mode, share }: LocalSession): void {
    if (!this.cellCount.hasRoom(share)) {
      throw wireRefusal("code-mode host", "has too many", "active cells");
    }
    if (mode === "reference") this.evidence?.requireWritable();
  }

  async #close(): Promise<void> {
    await Promise.all([...this.#sessions].map((session) => session.close()));
    this.#closed.abort();
    await this.pool.close();
    this.#root?.[Symbol.dispose]();
  }
}
