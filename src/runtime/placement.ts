// Chooses a worker for each waiting cell, in their order of arrival. One `Placement` serves one pass
// over the queue, and remembers what it has promised to the cells that came earlier.
import type { HostedCell, Worker } from "./worker.js";

type Session = HostedCell["session"];

export interface Fleet {
  inService(): Worker[];
  /** Undefined if the pool is full, or no worker can be started just now. */
  start(): Worker | undefined;
  readonly isFull: boolean;
}

const leastLoaded = (workers: Worker[]): Worker | undefined =>
  workers.toSorted(
    (a, b) => Number(a.isStoppingCell) - Number(b.isStoppingCell) || a.load - b.load,
  )[0];

export class Placement {
  readonly #fleet: Fleet;
  readonly #queueLength: number;
  /** Workers that are starting, each for the session that will be the first to use it. */
  readonly #promised = new Set<Worker>();
  /** Workers that get no new cell, so that they come free for a tenant that has none. */
  readonly #draining = new Set<Worker>();
  readonly #waitingSessions = new Set<Session>();
  readonly #waitingTenants = new Set<Session["tenant"]>();
  #placed = 0;

  constructor(fleet: Fleet, queueLength: number) {
    this.#fleet = fleet;
    this.#queueLength = queueLength;
  }

  /** Undefined if the cell has to wait. */
  choose(session: Session, arrivedAt: number): Worker | undefined {
    if (this.#waitingSessions.has(session) || this.#waitingTenants.has(session.tenant)) {
      return undefined;
    }
    const worker = this.#find(session, arrivedAt);
    if (worker?.isReady) {
      this.#placed++;
      return worker;
    }
    if (worker) {
      worker.owner ??= { tenant: session.tenant };
      worker.process.setNeeded(true);
      this.#promised.add(worker);
      this.#waitingSessions.add(session);
    } else this.#waitingTenants.add(session.tenant);
    return undefined;
  }

  #find(session: Session, arrivedAt: number): Worker | undefined {
    const all = this.#fleet.inService();
    const own = all.filter(({ owner }) => !owner || owner.tenant === session.tenant);
    const open = own.filter((worker) => !this.#draining.has(worker));
    const calm = open.filter((worker) => worker.isReady && !worker.isStoppingCell);
    const free = calm.filter((worker) => !worker.hasLiveCells);
    return (
      calm.find((worker) => worker.serves(session)) ??
      free.find((worker) => worker.lastSession?.deref() === session) ??
      free[0] ??
      open.find((worker) => !worker.isReady && !this.#promised.has(worker)) ??
      this.#fleet.start() ??
      (own.length > 0 ? this.#share(open) : this.#takeOver(all, arrivedAt))
    );
  }

  /** The first worker to be ready must not get the cells that those still starting could take. */
  #share(workers: Worker[]): Worker | undefined {
    const ready = workers.filter((worker) => worker.isReady);
    const best = leastLoaded(ready);
    if (!best || ready.length === workers.length) return best;
    const cells = workers.reduce((sum, { load }) => sum + load, this.#queueLength - this.#placed);
    return best.load < cells / workers.length ? best : undefined;
  }

  /** Every worker is another tenant's. A process is never handed on, so one has to be replaced. */
  #takeOver(all: Worker[], arrivedAt: number): Worker | undefined {
    if (!this.#fleet.isFull) return undefined;
    const candidates = all.filter((worker) => worker.isReady && !this.#draining.has(worker));
    const hasSibling = (worker: Worker): boolean =>
      candidates.some((other) => other !== worker && other.owner?.tenant === worker.owner?.tenant);
    const idle = candidates.filter((worker) => !worker.hasLiveCells);
    const replaced = idle.find(hasSibling) ?? idle[0];
    if (replaced) {
      replaced.process.kill("another tenant needed its place");
      return this.#fleet.start();
    }
    // A cell may never end, so prefer a worker whose cells all began in the second half of this wait.
    const halfway = (arrivedAt + performance.now()) / 2;
    const brisk = candidates.filter((worker) => worker.oldestCellStartedAt > halfway);
    const likely = brisk.length > 0 ? brisk : candidates;
    const next = leastLoaded(likely.filter(hasSibling)) ?? leastLoaded(likely);
    if (next) this.#draining.add(next);
    return undefined;
  }
}
