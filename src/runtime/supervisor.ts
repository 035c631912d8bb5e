// Everything that one runtime owns: the root, the pools and the sessions. Raw and reference cells
// never share a worker, so code that a model wrote never runs in a process that attests.
import { checkSettings, type Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import {
  type CellLimits,
  CellLimitsSchema,
  combineLimits,
  narrowLimits,
} from "../contract/limits.js";
import { wireRefusal } from "../contract/refusals.js";
import { MAX_ERROR_LENGTH } from "../ipc/messages.js";
import type { JournalTerms, OpenJournal, Region } from "../journal/cell-journal.js";
import { readSigningKey } from "../receipt/keys.js";
import type { Attester } from "../seal/attester.js";
import { Root } from "../seal/root.js";
import type { CellRequest, Mode } from "../session/backend.js";
import {
  admitSource,
  type Decision,
  type FindInputFault,
  ReferenceAdmission,
} from "./admission.js";
import type { Counters } from "./counters.js";
import { findInputFault } from "./input-check.js";
import { type Gate, LocalSession, type SessionOwner, type SessionRules } from "./local-session.js";
import { MemoryBudget } from "./memory-budget.js";
import { Observer } from "./observer.js";
import { Pool } from "./pool.js";
import { findRootFault } from "./root-fault.js";
import { Signer, type TrySign } from "./signer.js";

export interface SessionSetup extends Pick<
  SessionRules,
  "tenant" | "gate" | "subscriber" | "pinName" | "sandbox" | "journal" | "runsDrafts"
> {
  /** Can only narrow the runtime's. */
  limits?: Partial<CellLimits> | undefined;
  store?: Readonly<Record<string, unknown>> | undefined;
  /** For a raw session; the default is true. The settings alone decide for a reference session. */
  allowEval?: boolean;
}

interface Pools {
  raw: Pool;
  reference: Pool | undefined;
}

export class Supervisor implements SessionOwner, AsyncDisposable {
  readonly settings: Settings;
  readonly counters: Counters = { isolatesClaimed: 0, parses: 0, toolCalls: 0 };
  readonly observer = new Observer();
  readonly gates: Gate[] = [];
  readonly budget: MemoryBudget;
  readonly pools: Pools;
  readonly signer: Signer | undefined;
  readonly #poolsByRegion = new Map<string, Pools>();
  /** Apart from the raw pool, whose every worker may hold code that is waiting for such a check. */
  readonly #inputCheckers: Pool;
  readonly #root: Root | undefined;
  readonly #allPools: Pool[] = [];
  readonly #references: ReferenceAdmission;
  readonly #sessions = new Set<LocalSession>();
  readonly #closed = new AbortController();
  /** For every session that is opened without one. */
  journal: OpenJournal | undefined;
  #cellCount = 0;
  #closing: Promise<void> | undefined;

  /** `signElsewhere` is for a host that is not trusted with the key. */
  constructor(settings: Settings, signElsewhere?: TrySign) {
    this.settings = settings;
    const sign =
      settings.signingKey === undefined ? signElsewhere : readSigningKey(settings.signingKey);
    this.signer = sign && new Signer(sign);
    if (this.signer) this.observer.subscribe(this.signer.subscriber);
    this.budget = new MemoryBudget(settings.limits.totalMemoryMb);
    this.#root = settings.root === undefined ? undefined : new Root(settings.root);
    this.pools = this.#makePools();
    this.#inputCheckers = this.#makePool();
    this.#references = new ReferenceAdmission(settings.policy, this.findInputFault);
  }

  #makePool(root?: Root, region?: Region): Pool {
    const { requireConfinement, limits } = this.settings;
    const { outputBytes, toolInputBytes, storeBytes, workers } = limits;
    // The guest bounds a text by its UTF-16 length, and a unit can take three bytes.
    const maxMessageBytes = 3 * Math.max(outputBytes, toolInputBytes, storeBytes, MAX_ERROR_LENGTH);
    const pool = new Pool(
      { root, region, maxMessageBytes, requireConfinement },
      workers,
      this.budget,
    );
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
  #poolsIn(region: Region | undefined): Pools {
    if (!region) return this.pools;
    const key = JSON.stringify(region);
    const pools = this.#poolsByRegion.get(key) ?? this.#makePools(region);
    this.#poolsByRegion.set(key, pools);
    return pools;
  }

  readonly findInputFault: FindInputFault = async (schema, cell) => {
    const signal = AbortSignal.any([cell.signal, this.#closed.signal]);
    const place = { pool: this.#inputCheckers, budget: this.budget };
    return findInputFault(schema, { ...cell, signal }, place);
  };

  get servesReferences(): boolean {
    return this.#root !== undefined;
  }

  get givesReceipts(): boolean {
    return this.signer !== undefined;
  }

  /** Starts the worker that the first cell is likeliest to need. */
  warmUp(): void {
    (this.settings.referenceOnly ? this.pools.reference : this.pools.raw)?.warmUp();
  }

  /** Why it cannot serve: one of its modes has no worker that answers, or its root is gone. */
  async findFault(): Promise<string | undefined> {
    const { root, referenceOnly } = this.settings;
    if (this.#closing) return "the runtime is closed";
    const modes = referenceOnly ? (["reference"] as const) : (["raw", "reference"] as const);
    const workerFaults = await Promise.all(
      modes.map(async (mode) => {
        const fault = await this.pools[mode]?.findFault();
        return fault && `no ${mode} worker answers: ${fault}`;
      }),
    );
    const rootFault = this.#root && root && (await findRootFault(this.#root, root));
    return rootFault ?? workerFaults.find(Boolean);
  }

  get workerCount(): number {
    return this.#allPools.reduce((sum, pool) => sum + pool.workerCount, 0);
  }

  openSession(mode: Mode, setup: SessionSetup = {}): LocalSession {
    const { limits, referenceOnly } = this.settings;
    if (this.#closing) throw new SealrunError("closed", "the runtime is closed");
    if (mode === "raw" && referenceOnly) {
      throw wireRefusal("this host", "runs references only");
    }
    if (this.#sessions.size >= limits.sessions) {
      throw wireRefusal("code-mode host", "has too many", "open sessions");
    }
    if (setup.store instanceof Map) throw new TypeError("store must be a plain object");
    const wanted = checkSettings(CellLimitsSchema, setup.limits ?? {});
    const allowEval = mode === "raw" ? (setup.allowEval ?? true) : this.settings.allowEval;
    const { tenant, gate, subscriber, pinName, sandbox, journal = this.journal } = setup;
    if (tenant !== undefined && typeof tenant !== "string") {
      throw new TypeError('"tenant" must be a string');
    }
    const narrowed = narrowLimits(limits, wanted);
    const codeLimits = combineLimits(
      this.settings.codeLimits,
      wanted,
      (_base, value, name) => narrowed[name] ?? value,
    );
    const session = new LocalSession(this, mode, {
      tenant,
      gate,
      subscriber,
      pinName,
      runsDrafts: setup.runsDrafts,
      sandbox,
      journal,
      globals: this.settings.globals,
      limits: narrowed,
      codeLimits,
      allowEval,
    });
    try {
      for (const [key, value] of Object.entries(setup.store ?? {})) session.store.set(key, value);
    } catch (error) {
      session.store[Symbol.dispose]();
      throw error;
    }
    this.#sessions.add(session);
    return session;
  }

  admit(
    request: CellRequest,
    terms: JournalTerms,
    reuseKey?: number,
    attester?: Attester,
  ): Decision {
    const { raw, reference } = this.#poolsIn(terms.journal?.region);
    return attester
      ? this.#references.decide(attester, terms, reference)
      : admitSource(request, terms, raw, reuseKey);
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

  requireRoomForCell(): void {
    if (this.#cellCount < this.settings.limits.cells) return;
    throw wireRefusal("code-mode host", "has too many", "active cells");
  }

  async #close(): Promise<void> {
    await Promise.all([...this.#sessions].map((session) => session.close()));
    this.#closed.abort();
    await Promise.all(this.#allPools.map((pool) => pool.close()));
    this.#root?.[Symbol.dispose]();
  }
}
