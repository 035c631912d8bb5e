// The workers of one mode, and the cells that wait for one. Workers start on demand.
import { messageOf } from "../contract/errors.js";
import type { MemoryBudget } from "./memory-budget.js";
import { type Fleet, Placement } from "./placement.js";
import type { Death } from "./worker-process.js";
import { type HostedCell, Worker, type WorkerContext } from "./worker.js";

/** After a worker fails to start, cells fail with its error for this long, and none is started. */
const START_RETRY_MS = 1000;
/** Every worker but one is ended after this long without a cell. */
const IDLE_MS = 30_000;
/** How often cells that wait for memory look again. */
const MEMORY_RETRY_MS = 50;

type Context = Omit<WorkerContext, "changed" | "died">;

export class Pool implements Fleet {
  readonly #context: WorkerContext;
  readonly #size: number;
  readonly #budget: MemoryBudget;
  readonly #workers = new Set<Worker>();
  /** In their order of arrival, each with its time of arrival. */
  readonly #waiting = new Map<HostedCell, number>();
  readonly #recentlyUsed = new Set<Worker>();
  readonly #sweeper = setInterval(() => this.#sweep(), IDLE_MS).unref();
  #startFailure: { reason: string; until: number } | undefined;
  /** Why the latest worker ended, or could not start. */
  #lastLoss = "none has started";

  #memoryRetry: NodeJS.Timeout | undefined;
  #isPlacing = false;
  #hasChanged = false;

  constructor(context: Context, size: number, budget: MemoryBudget) {
    this.#budget = budget;
    this.#size = size;
    this.#context = {
      ...context,
      changed: () => this.#placeWaiting(),
      died: (worker, death) => this.#remove(worker, death),
    };
  }

  /** Starts a worker ahead of the first cell. A failure is left for that cell to report. */
  warmUp(): void {
    if (this.inService().length === 0) this.start();
  }

  get workerCount(): number {
    return this.#workers.size;
  }

  get isFull(): boolean {
    return this.inService().length >= this.#size;
  }

  get privateBytes(): number {
    return this.#workers.values().reduce((sum, { process }) => sum + process.privateBytes, 0);
  }

  get hasLiveCells(): boolean {
    return this.#workers.values().some((worker) => worker.hasLiveCells);
  }

  inService(): Worker[] {
    return [...this.#workers].filter((worker) => worker.isInService);
  }

  /** Why no worker answers, or undefined if one does. If there is none, one is started. */
  findFault(): Promise<string | undefined> {
    this.warmUp();
    const answers = [...this.#workers].map(
      async ({ process }) => (await process.probe()) || Promise.reject(new Error("dead")),
    );
    return Promise.any(answers).then(
      () => undefined,
      () => this.#lastLoss,
    );
  }

  place(cell: HostedCell): void {
    this.#waiting.set(cell, performance.now());
    this.#placeWaiting();
  }

  /** Takes back a cell that has no worker yet. */
  withdraw(cell: HostedCell): void {
    // Others may have been held back for it. They start later, since all may be about to be cancelled.
    if (this.#waiting.delete(cell)) queueMicrotask(() => this.#placeWaiting());
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    clearTimeout(this.#memoryRetry);
    await Promise.all(this.#workers.values().map((worker) => worker.process.close()));
  }

  /** A cell that fails in a pass can start another from its callbacks, which calls this again. */
  #placeWaiting(): void {
    this.#hasChanged = true;
    if (this.#isPlacing) return;
    this.#isPlacing = true;
    try {
      while (this.#hasChanged && this.#waiting.size > 0) {
        this.#hasChanged = false;
        this.#placeInOrder();
      }
    } finally {
      this.#isPlacing = false;
    }
  }

  #placeInOrder(): void {
    const placement = new Placement(this, this.#waiting.size);
    for (const [cell, arrivedAt] of this.#waiting) {
      if (!this.#budget.admitsCell) return this.#waitForMemory();
      const worker = placement.choose(cell.session, arrivedAt);
      if (worker) {
        this.#waiting.delete(cell);
        this.#recentlyUsed.add(worker);
        if (cell.confirmStart()) worker.accept(cell);
      } else if (!this.isFull && !this.#hasWorkerFor(cell)) {
        this.#waiting.delete(cell);
        cell.lost(`it could not start: ${this.#startFailure?.reason}`, false);
      }
    }
  }

  #hasWorkerFor({ session }: HostedCell): boolean {
    return this.inService().some(({ owner }) => !owner || owner.tenant === session.tenant);
  }

  #waitForMemory(): void {
    for (const worker of this.inService()) {
      // One that has had no cell stays, or the room that it left would only start another.
      if (worker.lastSession && worker.load === 0) worker.process.kill("its memory was needed");
    }
    this.#memoryRetry ??= setTimeout(() => {
      this.#memoryRetry = undefined;
      this.#placeWaiting();
    }, MEMORY_RETRY_MS);
  }

  start(): Worker | undefined {
    if (this.isFull) return undefined;
    if (this.#startFailure && performance.now() < this.#startFailure.until) return undefined;
    try {
      const worker = new Worker(this.#context);
      this.#workers.add(worker);
      return worker;
    } catch (error) {
      this.#failedToStart(messageOf(error));
      return undefined;
    }
  }

  #failedToStart(reason: string): void {
    this.#lastLoss = `it could not start: ${reason}`;
    this.#startFailure = { reason, until: performance.now() + START_RETRY_MS };
  }

  #remove(worker: Worker, death: Death): void {
    this.#workers.delete(worker);
    this.#recentlyUsed.delete(worker);
    if (death.wasReady) this.#lastLoss = death.reason;
    else this.#failedToStart(death.reason);
    this.#placeWaiting();
  }

  #sweep(): void {
    for (const worker of this.inService().slice(1)) {
      const isIdle = worker.isReady && worker.load === 0 && !this.#recentlyUsed.has(worker);
      if (isIdle) worker.process.kill("it was idle");
    }
    this.#recentlyUsed.clear();
  }
}
