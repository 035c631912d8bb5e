// The cells that one worker process holds: their memory ceiling, their stopping, and who is to
// blame when the process dies.
import { FromWorker, type Greeting, type Message, ToWorker } from "../worker/messages.js";
import type { Counters } from "./counters.js";
import {
  afterPendingInput,
  type Death,
  type WorkerOptions,
  WorkerProcess,
} from "./worker-process.js";

const MIB = 2 ** 20;
/** Above V8's own limit, which ends only the cell, and far enough below twice it to be in time. */
const CEILING_FACTOR = 1.6;
/** An empty worker that holds this much has kept what earlier cells freed, and is replaced. */
const BLOATED_BYTES = 192 * MIB;
/** Some built-ins cannot be interrupted. A cell that outlasts this takes its worker with it. */
const STOP_GRACE_MS = 500;

/** A cell, as its worker sees it. */
export interface Tenant {
  readonly session: object;
  readonly memoryMb: number;
  /** Asked as it leaves the queue. A cell that says no has ended. */
  confirmStart(): boolean;
  /** Its worker is ready, and it should send its `start` message. */
  placed(lease: Lease): void;
  receive(message: Message): void;
  /** Its worker died, or could not be started. */
  lost(reason: string, ranOutOfMemory: boolean): void;
}

export interface Lease {
  send(kind: number, number: number, text: string): void;
  /** The worker is killed unless it lets go of the cell in time. */
  stop(): void;
  kill(reason: string): void;
}

interface Tenancy {
  tenant: Tenant;
  isLive: boolean;
  isBusy: boolean;
  cancelDeadline?: () => void;
}

export interface WorkerContext extends WorkerOptions {
  counters: Counters;
  /** The worker became ready, or has room again. */
  changed(): void;
  died(worker: Worker, death: Death): void;
}

export class Worker {
  readonly process: WorkerProcess;
  greeting: Greeting | undefined;
  /** Cells that have not ended, by session. */
  readonly #sessions = new Map<object, number>();
  readonly #context: WorkerContext;
  readonly #tenancies = new Map<number, Tenancy>();
  readonly #stopping = new Set<Tenancy>();
  #lastNumber = 0;
  #lastWoken: Tenancy | undefined;
  #baselineBytes = 0;
  #leasedMb = 0;

  constructor(context: WorkerContext) {
    this.#context = context;
    this.process = new WorkerProcess(context, {
      ready: (greeting) => this.#ready(greeting),
      message: (message) => this.#receive(message),
      died: (death) => this.#died(death),
    });
  }

  get load(): number {
    return this.#tenancies.size;
  }

  get isStarting(): boolean {
    return !this.greeting && !this.process.isDying;
  }

  /** A worker that is stopping a cell may have to be killed, so it takes no other. */
  get isAvailable(): boolean {
    return this.greeting !== undefined && this.#stopping.size === 0 && !this.process.isDying;
  }

  get isFree(): boolean {
    return this.#sessions.size === 0;
  }

  serves(session: object): boolean {
    const isStopping = this.#stopping.values().some(({ tenant }) => tenant.session === session);
    return isStopping || this.#sessions.has(session);
  }

  accept(tenant: Tenant): void {
    const number = (this.#lastNumber = (this.#lastNumber % (2 ** 31 - 1)) + 1);
    const tenancy: Tenancy = { tenant, isLive: true, isBusy: false };
    if (this.#tenancies.size === 0) this.#baselineBytes = this.process.memory.privateBytes();
    this.#tenancies.set(number, tenancy);
    this.#sessions.set(tenant.session, (this.#sessions.get(tenant.session) ?? 0) + 1);
    this.#lease(tenant.memoryMb);
    this.process.setNeeded(true);
    tenant.placed({
      send: (kind, argument, text) => {
        this.#lastWoken = tenancy;
        this.process.send(kind, number, argument, text);
      },
      stop: () => this.#stop(number, tenancy),
      kill: (reason) => this.process.kill(reason),
    });
  }

  #ready(greeting: Greeting): void {
    this.greeting = greeting;
    this.process.setNeeded(false);
    this.#context.changed();
  }

  #lease(memoryMb: number): void {
    this.#leasedMb += memoryMb;
    if (this.#leasedMb === 0) return;
    this.process.memory.setCeiling(this.#baselineBytes + this.#leasedMb * MIB * CEILING_FACTOR);
  }

  #stop(number: number, tenancy: Tenancy): void {
    if (!tenancy.isLive) return;
    this.#leave(tenancy);
    this.#stopping.add(tenancy);
    this.process.send(ToWorker.stop, number);
    tenancy.cancelDeadline = afterPendingInput(STOP_GRACE_MS, () =>
      this.process.kill("another cell in it could not be stopped"),
    );
  }

  #leave(tenancy: Tenancy): void {
    if (!tenancy.isLive) return;
    tenancy.isLive = false;
    const { session } = tenancy.tenant;
    const left = (this.#sessions.get(session) ?? 0) - 1;
    if (left > 0) this.#sessions.set(session, left);
    else this.#sessions.delete(session);
  }

  #receive(message: Message): void {
    const { kind, cell, number } = message;
    const tenancy = this.#tenancies.get(cell);
    if (!tenancy) return;
    if (kind === FromWorker.claimed) this.#context.counters.isolatesClaimed++;
    else if (kind === FromWorker.parsing) this.#context.counters.parses++;
    else if (kind === FromWorker.busy) tenancy.isBusy = number === 1;
    else if (kind === FromWorker.ended) this.#leave(tenancy);
    else if (kind === FromWorker.outOfMemory) this.process.kill("another cell ran out of memory");
    else if (kind === FromWorker.released) this.#release(cell, tenancy);
    tenancy.tenant.receive(message);
  }

  #release(number: number, tenancy: Tenancy): void {
    this.#lease(-tenancy.tenant.memoryMb);
    this.#leave(tenancy);
    tenancy.cancelDeadline?.();
    this.#tenancies.delete(number);
    this.#stopping.delete(tenancy);
    if (this.#lastWoken === tenancy) this.#lastWoken = undefined;
    if (this.#tenancies.size === 0) {
      this.process.setNeeded(false);
      if (this.process.memory.privateBytes() > BLOATED_BYTES) this.process.kill("it was replaced");
    }
    this.#context.changed();
  }

  #died(death: Death): void {
    const tenancies = [...this.#tenancies.values()];
    const culprit = death.isOutOfMemory ? this.#likeliestHog(tenancies) : undefined;
    const reason = death.isOutOfMemory ? "it ran out of memory" : death.reason;
    for (const tenancy of tenancies) {
      tenancy.cancelDeadline?.();
      tenancy.isLive = false;
    }
    this.#tenancies.clear();
    this.#context.died(this, death);
    for (const tenancy of tenancies) tenancy.tenant.lost(reason, tenancy === culprit);
  }

  /** Memory is measured by the process, so of several busy cells none can be blamed. */
  #likeliestHog(tenancies: Tenancy[]): Tenancy | undefined {
    const busy = tenancies.filter(({ isBusy }) => isBusy);
    return busy.length > 1 ? undefined : (busy[0] ?? this.#lastWoken ?? tenancies[0]);
  }
}
