// Gives each cell a worker of its own, in order of arrival, and ends that worker with the cell.
//
// A cell waits only for its tenant's turn, for memory, or for the machine to have room for a process.
// Only cells of its own depth or deeper count for that, so it never waits for one that waits for it.
import { availableParallelism } from "node:os";
import type { Settings } from "../../config/settings.js";
import type { Limits } from "../../contract/limits.js";
import { FromWorker, MAX_ERROR_LENGTH, type Message } from "../../ipc/messages.js";
import { encodeProfile, type Profile } from "../../ipc/profile.js";
import type { Region } from "../../journal/cell-journal.js";
import type { Root } from "../../seal/root.js";
import type { MemoryBudget } from "../memory-budget.js";
import { judgeConfinement } from "./confinement.js";
import { type Order, Supply } from "./supply.js";
import type { Worker } from "./worker.js";

/** A waiting worker has about 1 MB of its own, and 0.7 MB of page tables. */
const WORKER_BYTES = 2 * 2 ** 20;
const SPARES = 2;
/** Lets a quick cell's reply reach its client before the next fork, as 2 cores need. */
const SPARE_DELAY_MS = 3;
const MEMORY_RETRY_MS = 50;
const PROBE_MS = 3000;
/** Only this many cells compute at length with the priority of the application. */
const MOST_COMPUTING = 4 * availableParallelism();

export interface PooledCell {
  readonly tenant: string | undefined;
  /** Its worker may be kept for the next cell of this owner. */
  readonly owner: string | undefined;
  /** How many cells wait for it, one through another's tool. */
  readonly depth: number;
  /** Asked as it leaves the queue. A cell that says no has ended. */
  confirmStart(): boolean;
  placed(worker: Worker): void;
  receive(message: Message): void;
  /** Its worker died, or could not be started. */
  lost(reason: string): void;
}

interface Running {
  cell: PooledCell;
  order: Order;
  bytes: number;
}

/** A profile but for `hasParser`, which the pool decides. */
export type Need = Omit<Profile, "hasParser">;

const turnOf = ({ depth, tenant }: PooledCell) =>
  tenant === undefined ? undefined : `${depth} ${tenant}`;

export class Pool {
  readonly #limits: Limits;
  readonly #budget: MemoryBudget;
  readonly #supply: Supply;
  readonly #orderOf: (need: Need, region?: Region) => Order;
  /** Deepest first, since the time of their callers is running. */
  #waiting = new Map<PooledCell, Order>();
  readonly #running = new Map<Worker, Running>();
  /** Their cells have completed, and they have yet to say whether they can take another. */
  readonly #releasing = new Map<Worker, Running>();
  readonly #turns = new Map<string | undefined, number>();
  /** Those that have their priority, oldest first. */
  readonly #computing = new Set<Worker>();
  readonly #lowered = new WeakSet<Worker>();
  readonly #probes = new Set<() => void>();
  /** Keeps the application alive while there are cells. */
  readonly #pulse = setInterval(() => {}, 2 ** 30).unref();
  #retry: NodeJS.Timeout | undefined;
  #spares: { order: Order; timer: NodeJS.Timeout } | undefined;
  /** Whether any cell has needed the parser of TypeScript. */
  #needsParser = false;
  #isDue = false;
  #isClosed = false;

  constructor(
    { limits, requireConfinement }: Settings,
    root: Root | undefined,
    budget: MemoryBudget,
    warn: (message: string) => void,
  ) {
    const { outputBytes, toolInputBytes, storeBytes } = limits;
    // The guest bounds a text by its UTF-16 length, and a unit can take three bytes.
    const maxMessageBytes = 3 * Math.max(outputBytes, toolInputBytes, storeBytes, MAX_ERROR_LENGTH);
    this.#orderOf = (need, region) => {
      const profile = encodeProfile({
        ...need,
        hasParser: this.#needsParser && need.globals === "code",
      });
      const key = `${profile} ${region?.timeZone} ${region?.locale}`;
      const judge = judgeConfinement(requireConfinement, need.isReference, warn);
      return {
        key,
        profile,
        region,
        root: need.isReference ? root?.descriptor : undefined,
        maxMessageBytes,
        judge,
      };
    };
    this.#limits = limits;
    this.#budget = budget;
    this.#supply = new Supply(limits.workers, {
      changed: () => this.#dispatchSoon(),
      message: (worker, message) => this.#receive(worker, message),
      died: (worker, reason) => {
        this.#releasing.delete(worker);
        this.#running.get(worker)?.cell.lost(reason);
        this.#dispatchSoon();
      },
    });
  }

  get workerCount(): number {
    return this.#supply.all.size;
  }

  /** Starts a worker ahead of the first cell. A failure is left for that cell to report. */
  warmUp(need: Need, region: Region | undefined): void {
    this.#supply.provide([this.#orderOf(need, region)]);
  }

  /** Why such a worker cannot be started now, or undefined if one just was. */
  async findFault(need: Need, region: Region | undefined): Promise<string | undefined> {
    const order = this.#orderOf(need, region);
    const worker = this.#supply.start(order);
    const { promise, resolve } = Promise.withResolvers<void>();
    const check = () => {
      if (!worker || worker.confinement || !this.#supply.all.has(worker)) resolve();
    };
    using _deadline = setTimeout(resolve, PROBE_MS);
    this.#probes.add(check);
    check();
    await promise;
    this.#probes.delete(check);
    if (worker?.confinement) return undefined;
    return this.#supply.failureOf(order)?.reason ?? "its template does not answer";
  }

  place(cell: PooledCell, need: Need, region: Region | undefined): void {
    this.#waiting.set(cell, this.#orderOf(need, region));
    if (cell.depth > 0) {
      this.#waiting = new Map([...this.#waiting].toSorted(([a], [b]) => b.depth - a.depth));
    }
    this.#pulse.ref();
    this.#dispatchSoon();
  }

  /** For a cell that has ended. Only one that completed by itself leaves its worker alive. */
  release(cell: PooledCell, worker: Worker | undefined, isClean: boolean): void {
    this.#waiting.delete(cell);
    const running = worker && this.#running.get(worker);
    if (worker && running) {
      this.#running.delete(worker);
      this.#budget.workerBytes -= running.bytes;
      this.#count(cell, -1);
      this.#computing.delete(worker);
      const mayKeep = isClean && cell.owner !== undefined && !this.#lowered.has(worker);
      if (mayKeep) this.#releasing.set(worker, running);
      else setImmediate(() => worker.kill());
    }
    this.#dispatchSoon();
  }

  /** `isComputing` says that it has been for a while. Hundreds of those must not starve the application. */
  noteUsage(worker: Worker, heldBytes: number, isComputing: boolean): void {
    const running = this.#running.get(worker);
    if (!running) return;
    this.#budget.workerBytes += WORKER_BYTES + heldBytes - running.bytes;
    running.bytes = WORKER_BYTES + heldBytes;
    if (!isComputing || this.#lowered.has(worker)) this.#computing.delete(worker);
    else if (this.#computing.add(worker).size > MOST_COMPUTING) this.#lowerGreediest();
  }

  /** That cannot be undone, so it falls on the newest cell of the tenant that has the most. */
  #lowerGreediest(): void {
    const byTenant = Map.groupBy(
      this.#computing,
      (each) => this.#running.get(each)?.cell.tenant ?? each,
    );
    const worker = [...byTenant.values()]
      .toSorted((a, b) => a.length - b.length)
      .flat()
      .at(-1);
    if (!worker) return;
    worker.lowerPriority();
    this.#lowered.add(worker);
    this.#computing.delete(worker);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    for (const timer of [this.#pulse, this.#retry, this.#spares?.timer]) clearTimeout(timer);
    return this.#supply.close();
  }

  #receive(worker: Worker, message: Message): void {
    if (message.kind === FromWorker.parsingText) this.#needsParser = true;
    const done = this.#releasing.get(worker);
    if (!done) return this.#running.get(worker)?.cell.receive(message);
    if (message.kind === FromWorker.usage) return;
    this.#releasing.delete(worker);
    const isReusable = message.kind === FromWorker.released && message.number === 1;
    const { owner } = done.cell;
    if (isReusable && owner !== undefined) this.#supply.keep(worker, done.order, owner);
    else worker.kill();
    this.#dispatchSoon();
  }

  #count(cell: PooledCell, change: number): void {
    const turn = turnOf(cell);
    const count = (this.#turns.get(turn) ?? 0) + change;
    if (turn !== undefined && count > 0) this.#turns.set(turn, count);
    else this.#turns.delete(turn);
  }

  /** Later, since many cells may be about to come or go together, some from inside these callbacks. */
  #dispatchSoon(): void {
    if (!this.#isDue) queueMicrotask(() => this.#dispatch());
    this.#isDue = true;
  }

  #dispatch(): void {
    this.#isDue = false;
    if (this.#isClosed) return;
    for (const check of this.#probes) check();
    const unserved: Order[] = [];
    let deepest: number | undefined;
    const canWait = ({ depth }: PooledCell) =>
      depth <= (deepest ??= Math.max(-1, ...this.#running.values().map(({ cell }) => cell.depth)));
    for (const [cell, order] of this.#waiting) {
      if (this.#supply.isBusy) break;
      if ((this.#turns.get(turnOf(cell)) ?? 0) >= this.#limits.cellsPerTenant) continue;
      if (!this.#budget.admitsCell && canWait(cell)) this.#retryLater();
      else if (this.#start(cell, order)) deepest = undefined;
      else {
        const failure = this.#supply.failureOf(order);
        if (!failure) unserved.push(order);
        else if (!failure.isShortage || !(this.#mayFreeRoom() || canWait(cell))) {
          cell.lost(failure.reason);
        }
      }
    }
    this.#supply.provide(unserved);
    this.#supply.trim();
    if (this.#waiting.size + this.#running.size === 0) this.#pulse.unref();
  }

  /** Whether there are processes with no cell, whose end will give another its place. */
  #mayFreeRoom(): boolean {
    this.#supply.trim(0);
    return this.#supply.all.size > this.#running.size;
  }

  #retryLater(): void {
    this.#retry ??= setTimeout(() => {
      this.#retry = undefined;
      this.#dispatch();
    }, MEMORY_RETRY_MS);
  }

  #start(cell: PooledCell, order: Order): boolean {
    const { worker, isBlank } = this.#supply.take(order, cell.owner) ?? {};
    if (!worker) return false;
    this.#waiting.delete(cell);
    if (!cell.confirmStart()) {
      worker.kill();
      return true;
    }
    this.#running.set(worker, { cell, order, bytes: 0 });
    this.noteUsage(worker, 0, false);
    this.#count(cell, 1);
    cell.placed(worker);
    if (isBlank) this.#replenish(order);
    return true;
  }

  #replenish(order: Order): void {
    const provide = () => {
      this.#spares = undefined;
      this.#supply.provide(
        Array.from({ length: Math.min(SPARES, this.#limits.workers) }, () => order),
      );
    };
    // Cells that follow each other this closely need their next worker at once.
    const isSteady = this.#spares !== undefined;
    clearTimeout(this.#spares?.timer);
    if (isSteady) provide();
    this.#spares = { order, timer: setTimeout(provide, SPARE_DELAY_MS).unref() };
  }
}
