// Everything that one runtime owns: the root, the pools and the sessions. Raw and reference cells
// never share a worker, so code that a model wrote never runs in a process that attests.
import { Admission, type FindInputFault, type Plan } from "../admission/admit.js";
import { checkSettings, type Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { CellLimitsSchema } from "../contract/limits.js";
import { wireRefusal } from "../contract/refusals.js";
import { EvidenceLog, type EvidenceOptions } from "../evidence/evidence-log.js";
import { MAX_ERROR_LENGTH } from "../ipc/messages.js";
import type { JournalSource, Region } from "../journal/cell-journal.js";
import { journalsIn } from "../journal/directory.js";
import { definedIn } from "../plumbing/schema.js";
import { processWarning } from "../plumbing/terminal.js";
import { readSigningKey } from "../receipt/keys.js";
import { Root } from "../seal/root.js";
import type { Mode } from "../session/backend.js";
import { judgeConfinement } from "./confinement.js";
import type { Counters } from "./counters.js";
import { evidenceSubscriber } from "./evidence.js";
import { findInputFault } from "./input-check.js";
import {
  LocalSession,
  type SessionKind,
  type SessionOwner,
  type SessionSetup,
} from "./local-session.js";
import { MemoryBudget } from "./memory-budget.js";
import { Observer, type Subscriber } from "./observer.js";
import { Pool } from "./pool.js";
import { findRootFault } from "./root-fault.js";
import { Signer, type TrySign } from "./signer.js";

/** What an entry point adds to the settings. None of it can loosen them. */
export interface Wiring extends EvidenceOptions {
  /** Hears of every request, after it is signed and recorded. */
  subscriber?: Subscriber | undefined;
  /** For a host that is not trusted with the key. */
  signElsewhere?: TrySign | undefined;
  /** Tells the operator something. The default is a process warning. */
  warn?: ((message: string) => void) | undefined;
}

interface Pools {
  raw: Pool;
  reference: Pool | undefined;
}

/** Every entry point gets its runtime here, with each of the settings applied. */
export function buildRuntime(settings: Settings, wiring: Wiring = {}): Supervisor {
  return new Supervisor(settings, wiring);
}

export type { Supervisor };

class Supervisor implements SessionOwner, AsyncDisposable {
  readonly settings: Settings;
  readonly counters: Counters = { isolatesClaimed: 0, parses: 0, toolCalls: 0 };
  readonly admission: Admission;
  readonly observer: Observer;
  readonly evidence: EvidenceLog | undefined;
  readonly givesReceipts: boolean;
  readonly budget: MemoryBudget;
  readonly #pools: Pools;
  readonly #poolsByRegion = new Map<string, Pools>();
  /** Apart from the raw pool, whose every worker may hold code that is waiting for such a check. */
  readonly #inputCheckers: Pool;
  readonly #allPools: Pool[] = [];
  readonly #root: Root | undefined;
  readonly #journals: JournalSource | undefined;
  readonly #warn: (message: string) => void;
  readonly #sessions = new Set<LocalSession>();
  readonly #closed = new AbortController();
  #cellCount = 0;
  #closing: Promise<void> | undefined;

  constructor(settings: Settings, wiring: Wiring) {
    const { root, signingKey, host } = settings;
    const sign = signingKey === undefined ? wiring.signElsewhere : readSigningKey(signingKey);
    this.settings = settings;
    this.#warn = wiring.warn ?? processWarning;
    this.admission = new Admission(settings, this.findInputFault);
    this.evidence =
      host.evidence === undefined ? undefined : new EvidenceLog(host.evidence, wiring);
    this.#journals =
      host.journalDir === undefined ? undefined : journalsIn(host.journalDir, this.#warn);
    this.givesReceipts = sign !== undefined;
    this.observer = new Observer(
      sign && new Signer(sign, this.evidence !== undefined).subscriber,
      this.evidence && evidenceSubscriber(this.evidence),
      wiring.subscriber,
    );
    this.budget = new MemoryBudget(settings.limits.totalMemoryMb);
    this.#root = root === undefined ? undefined : new Root(root);
    this.#pools = this.#makePools();
    this.#inputCheckers = this.#makePool();
  }

  #makePool(root?: Root, region?: Region): Pool {
    const { requireConfinement, limits } = this.settings;
    const { outputBytes, toolInputBytes, storeBytes, workers } = limits;
    // The guest bounds a text by its UTF-16 length, and a unit can take three bytes.
    const maxMessageBytes = 3 * Math.max(outputBytes, toolInputBytes, storeBytes, MAX_ERROR_LENGTH);
    const judge = judgeConfinement(requireConfinement, root !== undefined, this.#warn);
    const pool = new Pool({ root, region, maxMessageBytes, judge }, workers, this.budget);
    this.budget.pools.push(pool);
    this.#allPools.push(pool);
    return pool;
  }

  #makePools(region?: Region): Pools {
    const root = this.#root;
    return {
      raw: this.#makePool(undefined, region),
      reference: root && this.#makePool(root, region),
    };
  }

  /** A process has one time zone and one locale, and a journaled cell must have those of its journal. */
  poolFor({ kind }: Plan, region: Region | undefined): Pool {
    let pools = this.#pools;
    if (region) {
      const key = JSON.stringify(region);
      this.#poolsByRegion.set(
        key,
        (pools = this.#poolsByRegion.get(key) ?? this.#makePools(region)),
      );
    }
    const pool = kind === "reference" ? pools.reference : pools.raw;
    if (!pool) throw new TypeError("a reference was admitted with no root");
    return pool;
  }

  readonly findInputFault: FindInputFault = async (schema, cell, isClosed = false) => {
    const signal = AbortSignal.any([cell.signal, this.#closed.signal]);
    const place = { pool: this.#inputCheckers, budget: this.budget };
    return findInputFault(schema, { ...cell, signal }, isClosed, place);
  };

  get servesReferences(): boolean {
    return this.#root !== undefined;
  }

  /** Starts the worker that the first cell is likeliest to need. */
  warmUp(mode: Mode = this.settings.referenceOnly ? "reference" : "raw"): void {
    this.#pools[mode]?.warmUp();
  }

  /** Why it cannot serve: one of its modes has no worker that answers, or its root is gone. */
  async findFault(): Promise<string | undefined> {
    const { root, referenceOnly } = this.settings;
    if (this.#closing) return "the runtime is closed";
    const modes = referenceOnly ? (["reference"] as const) : (["raw", "reference"] as const);
    const workerFaults = await Promise.all(
      modes.map(async (mode) => {
        const fault = await this.#pools[mode]?.findFault();
        return fault && `no ${mode} worker answers: ${fault}`;
      }),
    );
    const rootFault = this.#root && root && (await findRootFault(this.#root, root));
    return rootFault ?? workerFaults.find(Boolean);
  }

  get workerCount(): number {
    return this.#allPools.reduce((sum, pool) => sum + pool.workerCount, 0);
  }

  openSession(kind: SessionKind, { store = {}, ...setup }: SessionSetup = {}): LocalSession {
    if (this.#closing) throw new SealrunError("closed", "the runtime is closed");
    this.admission.requireServed(kind);
    if (this.#sessions.size >= this.settings.limits.sessions) {
      throw wireRefusal("code-mode host", "has too many", "open sessions");
    }
    if (store instanceof Map) throw new TypeError("store must be a plain object");
    if (setup.tenant !== undefined && typeof setup.tenant !== "string") {
      throw new TypeError('"tenant" must be a string');
    }
    const session = new LocalSession(this, kind, {
      ...setup,
      limits: definedIn(checkSettings(CellLimitsSchema, setup.limits ?? {})),
      journal: setup.journal ?? this.#journals,
    });
    try {
      for (const [key, value] of Object.entries(store ?? {})) session.store.set(key, value);
    } catch (error) {
      session.store[Symbol.dispose]();
      throw error;
    }
    this.#sessions.add(session);
    return session;
  }

  /** Cancels every cell, and leaves the sessions open. */
  async terminateAll(): Promise<void> {
    await Promise.all([...this.#sessions].map((session) => session.terminateAll()));
  }

  cellCountChanged(change: number): void {
    this.#cellCount += change;
  }

  closed(session: LocalSession): void {
    this.#sessions.delete(session);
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

  requireRoomFor(mode: Mode): void {
    if (this.#cellCount >= this.settings.limits.cells) {
      throw wireRefusal("code-mode host", "has too many", "active cells");
    }
    if (mode === "reference") this.evidence?.requireWritable();
  }

  async #close(): Promise<void> {
    await Promise.all([...this.#sessions].map((session) => session.close()));
    this.#closed.abort();
    await Promise.all(this.#allPools.map((pool) => pool.close()));
    this.#root?.[Symbol.dispose]();
  }
}
