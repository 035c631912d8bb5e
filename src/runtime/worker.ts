// The cells that one worker process holds: their memory ceiling, their stopping, and who is to
// blame when the process dies.
import { FromWorker, type Greeting, type Message, ToWorker } from "../ipc/messages.js";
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
export interface HostedCell {
  readonly session: object;
  readonly memoryMb: number;
  /** Asked as it leaves the queue. A cell that says no has ended. */
  confirmStart(): boolean;
  /** Its worker is ready, and it should send its `start` message. */
  placed(link: WorkerLink): void;
  receive(message: Message): void;
  /** Its worker died, or could not be started. */
  lost(reason: string, ranOutOfMemory: boolean): void;
}

export interface WorkerLink {
  send(kind: number, number: number, text: string): void;
  /** The worker is killed unless it lets go of the cell in time. */
  stop(): void;
  kill(reason: string): void;
}

interface CellSlot {
  cell: HostedCell;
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
  readonly #slots = new Map<number, CellSlot>();
  readonly #stopping = new Set<CellSlot>();
  #lastNumber = 0;
  #lastWoken: CellSlot | undefined;
  #baselineBytes = 0;
  #reservedMb = 0;

  constructor(context: WorkerContext) {
    this.#context = context;
    this.process = new WorkerProcess(context, {
      ready: (greeting) => this.#ready(greeting),
      message: (message) => this.#receive(message),
      died: (death) => this.#died(death),
    });
  }

  get load(): number {
    return this.#slots.size;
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
    const isStopping = this.#stopping.values().some(({ cell }) => cell.session === session);
    return isStopping || this.#sessions.has(session);
  }

  accept(cell: HostedCell): void {
    const number = (this.#lastNumber = (this.#lastNumber % (2 ** 31 - 1)) + 1);
    const slot: CellSlot = { cell, isLive: true, isBusy: false };
    if (this.#slots.size === 0) this.#baselineBytes = this.process.memory.privateBytes();
    this.#slots.set(number, slot);
    this.#sessions.set(cell.session, (this.#sessions.get(cell.session) ?? 0) + 1);
    this.#reserve(cell.memoryMb);
    this.process.setNeeded(true);
    cell.placed({
      send: (kind, argument, text) => {
        this.#lastWoken = slot;
        this.process.send(kind, number, argument, text);
      },
      stop: () => this.#stop(number, slot),
      kill: (reason) => this.process.kill(reason),
    });
  }

  #ready(greeting: Greeting): void {
    this.greeting = greeting;
    this.process.setNeeded(false);
    this.#context.changed();
  }

  #reserve(memoryMb: number): void {
    this.#reservedMb += memoryMb;
    if (this.#reservedMb === 0) return;
    this.process.memory.setCeiling(this.#baselineBytes + this.#reservedMb * MIB * CEILING_FACTOR);
  }

  #stop(number: number, slot: CellSlot): void {
    if (!slot.isLive) return;
    this.#leave(slot);
    this.#stopping.add(slot);
    this.process.send(ToWorker.stop, number);
    slot.cancelDeadline = afterPendingInput(STOP_GRACE_MS, () =>
      this.process.kill("another cell in it could not be stopped"),
    );
  }

  #leave(slot: CellSlot): void {
    if (!slot.isLive) return;
    slot.isLive = false;
    const { session } = slot.cell;
    const left = (this.#sessions.get(session) ?? 0) - 1;
    if (left > 0) this.#sessions.set(session, left);
    else this.#sessions.delete(session);
  }

  #receive(message: Message): void {
    const { kind, number } = message;
    const slot = this.#slots.get(message.cell);
    if (!slot) return;
    if (kind === FromWorker.claimed) this.#context.counters.isolatesClaimed++;
    else if (kind === FromWorker.parsing) this.#context.counters.parses++;
    else if (kind === FromWorker.busy) slot.isBusy = number === 1;
    else if (kind === FromWorker.ended) this.#leave(slot);
    else if (kind === FromWorker.outOfMemory) this.process.kill("another cell ran out of memory");
    else if (kind === FromWorker.released) this.#release(message.cell, slot);
    slot.cell.receive(message);
  }

  #release(number: number, slot: CellSlot): void {
    this.#reserve(-slot.cell.memoryMb);
    this.#leave(slot);
    slot.cancelDeadline?.();
    this.#slots.delete(number);
    this.#stopping.delete(slot);
    if (this.#lastWoken === slot) this.#lastWoken = undefined;
    if (this.#slots.size === 0) {
      this.process.setNeeded(false);
      if (this.process.memory.privateBytes() > BLOATED_BYTES) this.process.kill("it was replaced");
    }
    this.#context.changed();
  }

  #died(death: Death): void {
    const slots = [...this.#slots.values()];
    const culprit = death.isOutOfMemory ? this.#likeliestHog(slots) : undefined;
    const reason = death.isOutOfMemory ? "it ran out of memory" : death.reason;
    for (const slot of slots) {
      slot.cancelDeadline?.();
      slot.isLive = false;
    }
    this.#slots.clear();
    this.#context.died(this, death);
    for (const slot of slots) slot.cell.lost(reason, slot === culprit);
  }

  /** Memory is measured by the process, so of several busy cells none can be blamed. */
  #likeliestHog(slots: CellSlot[]): CellSlot | undefined {
    const busy = slots.filter(({ isBusy }) => isBusy);
    return busy.length > 1 ? undefined : (busy[0] ?? this.#lastWoken ?? slots[0]);
  }
}
