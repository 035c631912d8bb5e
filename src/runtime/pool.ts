// The workers of one mode. A worker serves one session at a time; sessions share only once the
// pool is full. Workers start on demand and are never restarted for their own sake.
import { messageOf } from "../contract/errors.js";
import type { Greeting } from "../ipc/messages.js";
import type { Death } from "./worker-process.js";
import { type HostedCell, Worker, type WorkerContext } from "./worker.js";

/** After a worker fails to start, cells fail with its error for this long, and none is started. */
const START_RETRY_MS = 1000;
/** Every worker but one is ended after this long without a cell. */
const IDLE_MS = 30_000;

type Context = Omit<WorkerContext, "changed" | "died">;

export class Pool {
  readonly #context: WorkerContext;
  readonly #size: number;
  readonly #workers = new Set<Worker>();
  /** Cells by session. They go to whichever worker is free first, old or new. */
  readonly #waiting = new Map<object, Set<HostedCell>>();
  readonly #recentlyUsed = new Set<Worker>();
  readonly #sweeper = setInterval(() => this.#sweep(), IDLE_MS).unref();
  #startFailure: { reason: string; until: number } | undefined;

  constructor(context: Context, size: number) {
    this.#size = size;
    this.#context = {
      ...context,
      changed: () => this.#placeWaiting(),
      died: (worker, death) => this.#remove(worker, death),
    };
  }

  /** What a worker that is ready said of itself. */
  get greeting(): Greeting | undefined {
    return this.#workers.values().find((worker) => worker.isAvailable)?.greeting;
  }

  /** Starts a worker ahead of the first cell. A failure is left for that cell to report. */
  warmUp(): void {
    if (this.#workers.values().every(({ process }) => process.isDying)) this.#startWorker();
  }

  get workerCount(): number {
    return this.#workers.size;
  }

  /** Whether some worker answers. If there is none, one is started. */
  isHealthy(): Promise<boolean> {
    this.warmUp();
    const answers = [...this.#workers].map(
      async ({ process }) => (await process.probe()) || Promise.reject(new Error("dead")),
    );
    return Promise.any(answers).catch(() => false);
  }

  place(cell: HostedCell): void {
    const { session } = cell;
    this.#waiting.set(session, (this.#waiting.get(session) ?? new Set<HostedCell>()).add(cell));
    this.#placeWaiting();
  }

  /** Takes back a cell that has no worker yet. */
  withdraw(cell: HostedCell): void {
    const cells = this.#waiting.get(cell.session);
    if (cells?.delete(cell) && cells.size === 0) this.#waiting.delete(cell.session);
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    await Promise.all(this.#workers.values().map((worker) => worker.process.close()));
  }

  #placeWaiting(): void {
    if (this.#waiting.size === 0) return;
    const starting = [...this.#workers].filter((worker) => worker.isStarting);
    for (const [session, cells] of this.#waiting) {
      const worker = this.#choose(session, starting);
      if (worker?.isAvailable) {
        this.#waiting.delete(session);
        this.#recentlyUsed.add(worker);
        for (const cell of cells) if (cell.confirmStart()) worker.accept(cell);
      } else if (worker) {
        worker.process.setNeeded(true);
      } else if (this.#workers.size === 0) {
        this.#waiting.delete(session);
        const reason = `it could not start: ${this.#startFailure?.reason}`;
        for (const cell of cells) cell.lost(reason, false);
      }
    }
  }

  /** The worker to use or to wait for. Each that is starting is promised to one session. */
  #choose(session: object, starting: Worker[]): Worker | undefined {
    const all = [...this.#workers];
    const available = all.filter((worker) => worker.isAvailable);
    return (
      all.find((worker) => worker.serves(session)) ??
      available.find((worker) => worker.isFree) ??
      starting.pop() ??
      (all.length < this.#size ? this.#startWorker() : undefined) ??
      available.toSorted((a, b) => a.load - b.load)[0]
    );
  }

  #startWorker(): Worker | undefined {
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
    this.#startFailure = { reason, until: performance.now() + START_RETRY_MS };
  }

  #remove(worker: Worker, death: Death): void {
    this.#workers.delete(worker);
    this.#recentlyUsed.delete(worker);
    if (!death.wasReady) this.#failedToStart(death.reason);
    this.#placeWaiting();
  }

  #sweep(): void {
    for (const worker of this.#workers.values().drop(1)) {
      if (worker.load === 0 && !this.#recentlyUsed.has(worker)) worker.process.kill("it was idle");
    }
    this.#recentlyUsed.clear();
  }
}
