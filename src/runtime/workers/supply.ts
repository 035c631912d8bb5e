// The workers that have no cell: blank ones, those that are starting, and those that are kept for a
// moment after a clean cell. Also their templates, one for each time zone and locale.
import type { Region } from "../../journal/cell-journal.js";
import { afterPendingInput } from "../../plumbing/timer.js";
import { startTemplate, type Template } from "./template.js";
import { describeExit, isShortage } from "./worker-death.js";
import { Worker, type WorkerListener, type WorkerOptions } from "./worker.js";

/** A template forks in turn, and also takes the commands that stop cells. So its queue stays short. */
const MOST_STARTING = 4;
/** Reuse pays only when cells follow closely. After a pause, a blank worker is as quick. */
const KEEP_MS = 1000;
const START_MS = 20_000;
const STALLED = `its template started no worker for ${START_MS / 1000} s, so sealrun ended it`;
/** After a worker fails to start, cells fail with its error for this long, and none is started. */
const RETRY_MS = 1000;
/** A template that has worked may lose this many starting workers in a row, which outside signals can explain. */
const MOST_LOSSES = 2 * MOST_STARTING;
const SHORTAGE_RETRY_MS = 50;
const SWEEP_MS = 30_000;
/** Its workers share its address layout and hash seed, so what one of them reveals must not last. */
const TEMPLATE_LIFE_MS = 3_600_000;

/** What a cell needs of its worker. Workers that were started for the same `key` are alike. */
export interface Order extends WorkerOptions {
  key: string;
  region: Region | undefined;
}

interface Entry {
  order: Order;
  /** Whose cell it has run. Absent while it is blank. */
  owner?: string | undefined;
  cancelTimer?: () => void;
  /** Whether another worker has ended since this one was asked for. */
  mayHaveRoom?: true;
}

export interface Failure {
  reason: string;
  isShortage: boolean;
}

export interface SupplyListener extends Omit<WorkerListener, "ready"> {
  /** A worker is ready, or there may be room for one. */
  changed(): void;
}

export class Supply {
  /** Every one that has not been reaped. */
  readonly all = new Set<Worker>();
  readonly #mostIdle: number;
  readonly #listener: SupplyListener;
  readonly #starting = new Map<Worker, Entry>();
  /** Oldest first. */
  readonly #idle = new Map<Worker, Entry>();
  readonly #failures = new Map<string, Failure>();
  readonly #losses = new Map<string, number>();
  /** The most recently used is last. */
  readonly #templates = new Map<string, { template: Template; usedAt: number }>();
  readonly #everyTemplate = new Set<Template>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();

  constructor(mostIdle: number, listener: SupplyListener) {
    this.#mostIdle = mostIdle;
    this.#listener = listener;
  }

  get isBusy(): boolean {
    return this.#starting.size >= MOST_STARTING && this.#idle.size === 0;
  }

  /** Why such a worker has just failed to start. */
  failureOf({ key }: Order): Failure | undefined {
    return this.#failures.get(key);
  }

  /** One that this owner has used, or else a blank one. */
  take(
    { key }: Order,
    owner: string | undefined,
  ): { worker: Worker; isBlank: boolean } | undefined {
    const fitting = [...this.#idle].filter(([, { order }]) => order.key === key);
    const [worker, entry] =
      fitting.find(([, each]) => owner !== undefined && each.owner === owner) ??
      fitting.find(([, each]) => each.owner === undefined) ??
      [];
    if (worker) this.#forget(worker);
    return worker && { worker, isBlank: entry?.owner === undefined };
  }

  keep(worker: Worker, order: Order, owner: string): void {
    if (!worker.template.isInService) return worker.kill();
    const cancelTimer = afterPendingInput(KEEP_MS, () => this.#discard(worker));
    this.#idle.set(worker, { order, owner, cancelTimer });
  }

  /** Sees to it that a blank worker is there, or on its way, for each of these. */
  provide(orders: Order[]): void {
    const coming = [...this.#starting.values(), ...this.#idle.values()]
      .filter(({ owner }) => owner === undefined)
      .map(({ order }) => order.key);
    for (const order of orders) {
      const index = coming.indexOf(order.key);
      if (index >= 0) coming.splice(index, 1);
      else if (this.#starting.size < MOST_STARTING) this.start(order);
    }
  }

  /** Ends the oldest idle workers. Returns whether there were any too many. */
  trim(most = this.#mostIdle): boolean {
    const extra = [...this.#idle.keys()].slice(0, Math.max(this.#idle.size - most, 0));
    for (const worker of extra) this.#discard(worker);
    return extra.length > 0;
  }

  start(order: Order): Worker | undefined {
    if (this.#failures.has(order.key)) return undefined;
    try {
      const worker = new Worker(this.#templateFor(order), order, this.#workerListener);
      const cancelTimer = afterPendingInput(START_MS, () => worker.template.kill(STALLED));
      this.all.add(worker);
      this.#starting.set(worker, { order, cancelTimer });
      return worker;
    } catch (error) {
      const exit = { error: Object(error) };
      this.#fail(order, describeExit(exit), isShortage(exit));
      return undefined;
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    for (const worker of this.all) this.#discard(worker, "the runtime was closed");
    await Promise.all([...this.#everyTemplate].map((template) => template.close()));
  }

  readonly #workerListener: WorkerListener = {
    ready: (worker) => {
      const entry = this.#forget(worker);
      if (entry) {
        this.#idle.set(worker, { order: entry.order });
        this.#losses.delete(entry.order.key);
      }
      this.#listener.changed();
    },
    message: (worker, message) => this.#listener.message(worker, message),
    died: (worker, reason, exit) => {
      const entry = this.#forget(worker);
      this.all.delete(worker);
      if (worker.confinement) this.#noteRoom();
      // Its other workers are dying too, and must not be given a cell.
      if (exit.isTemplate) this.#retire(worker.template);
      if (entry && !worker.confinement) {
        const isShort = isShortage(exit);
        const mayRetry = isShort ? entry.mayHaveRoom : this.#excuseLoss(worker, entry.order);
        if (!mayRetry) this.#fail(entry.order, reason, isShort);
      }
      this.#listener.died(worker, reason, exit);
    },
  };

  #excuseLoss({ template }: Worker, { key }: Order): boolean {
    const losses = (this.#losses.get(key) ?? 0) + 1;
    this.#losses.set(key, losses);
    return template.hasWorked && losses <= MOST_LOSSES;
  }

  /** No cell may be refused for a shortage that a worker's end has since relieved. */
  #noteRoom(): void {
    for (const entry of this.#starting.values()) entry.mayHaveRoom = true;
    for (const [key, failure] of this.#failures) if (failure.isShortage) this.#failures.delete(key);
  }

  #fail({ key }: Order, reason: string, isShort: boolean): void {
    this.#failures.set(key, { reason: `it could not start: ${reason}`, isShortage: isShort });
    const retry = () => this.#failures.delete(key) && this.#listener.changed();
    setTimeout(retry, isShort ? SHORTAGE_RETRY_MS : RETRY_MS).unref();
    this.#listener.changed();
  }

  #forget(worker: Worker): Entry | undefined {
    const entry = this.#starting.get(worker) ?? this.#idle.get(worker);
    entry?.cancelTimer?.();
    this.#starting.delete(worker);
    this.#idle.delete(worker);
    return entry;
  }

  #discard(worker: Worker, reason?: string): void {
    this.#forget(worker);
    worker.kill(reason);
  }

  #templateFor({ region, profile }: Order): Template {
    const key = JSON.stringify(region ?? null);
    let template = this.#templates.get(key)?.template;
    if (!template?.isInService) {
      if (template) this.#retire(template);
      this.#everyTemplate.add((template = startTemplate(region, profile)));
    }
    this.#templates.delete(key);
    this.#templates.set(key, { template, usedAt: performance.now() });
    return template;
  }

  #retire(template: Template): void {
    for (const worker of this.#idle.keys()) if (worker.template === template) this.#discard(worker);
    void template.retire().then(() => this.#everyTemplate.delete(template));
  }

  #sweep(): void {
    const now = performance.now();
    for (const [index, [key, { template, usedAt }]] of [...this.#templates]
      .toReversed()
      .entries()) {
      const isUnused = index > 0 && now - usedAt > SWEEP_MS;
      if (!isUnused && now - template.startedAt < TEMPLATE_LIFE_MS) continue;
      this.#templates.delete(key);
      this.#retire(template);
    }
  }
}
