// The workers of one mode. A worker serves one session at a time; sessions share only once the
// pool is full. Workers start on demand and are never restarted for their own sake.
import { messageOf } from "../contract/errors.js";
import type { Greeting } from "../worker/messages.js";
import type { Death } from "./worker-process.js";
import { type Tenant, Worker, type WorkerContext } from "./worker.js";

/** After a worker fails to start, cells fail with its error for this long, and none is started. */
const START_RETRY_MS = 1000;
/** Every worker but one is ended after this long without a cell. */
const IDLE_MS = 30_000;

type Context = Pick<WorkerContext, "root" | "maxMessageBytes" | "counters">;

export class Pool {
  readonly #context: WorkerContext;
  readonly #size: number;
  readonly #workers = new Set<Worker>();
  readonly #waiting = new Set<Tenant>();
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
    return this.#workers.values().find((worker) => worker.greeting && !worker.isAtRisk)?.greeting;
  }

  /** Starts a worker ahead of the first cell. A failure is left for that cell to report. */
  warmUp(): void {
    if (this.#workers.size === 0) this.#startWorker();
  }

  place(tenant: Tenant): void {
    const worker = this.#choose(tenant.session);
    if (worker === "wait") {
      this.#waiting.add(tenant);
      return;
    }
    this.#waiting.delete(tenant);
    if (!worker) return tenant.lost(`it could not start: ${this.#startFailure?.reason}`, false);
    this.#recentlyUsed.add(worker);
    worker.accept(tenant);
  }

  /** Takes back a cell whose start has not been sent. */
  withdraw(tenant: Tenant): void {
    this.#waiting.delete(tenant);
    for (const worker of this.#workers) worker.withdraw(tenant);
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    const processes = [...this.#workers].map((worker) => worker.process);
    for (const process of processes) {
      process.setNeeded(true);
      process.kill("the runtime was closed");
    }
    await Promise.all(processes.map((process) => process.exited));
  }

  #choose(session: object): Worker | "wait" | undefined {
    const all = [...this.#workers];
    const own = all.find((worker) => worker.sessions.has(session) || worker.isStopping(session));
    if (own) return own.isAtRisk ? "wait" : own;

    const safe = all.filter((worker) => !worker.isAtRisk);
    const chosen =
      safe.find((worker) => worker.sessions.size === 0) ??
      (all.length < this.#size ? this.#startWorker() : undefined) ??
      safe.toSorted((a, b) => a.load - b.load)[0];
    return chosen ?? (all.length > 0 ? "wait" : undefined);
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

  #placeWaiting(): void {
    for (const tenant of this.#waiting) this.place(tenant);
  }

  #sweep(): void {
    for (const worker of this.#workers.values().drop(1)) {
      if (worker.load === 0 && !this.#recentlyUsed.has(worker)) worker.process.kill("it was idle");
    }
    this.#recentlyUsed.clear();
  }
}
