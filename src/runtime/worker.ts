// The cells that one worker process holds: their stopping, and who is to blame when it dies.
//
// A worker that should not go on is *retired*. It takes no new cell, and is killed once the cells
// that it has are done, so that none of them pays for another.
import { FromWorker, type Greeting, type Message, ToWorker } from "../ipc/messages.js";
import type { Counters } from "./counters.js";
import { MemoryCeiling } from "./memory-ceiling.js";
import {
  afterPendingInput,
  type Death,
  type WorkerOptions,
  WorkerProcess,
} from "./worker-process.js";

/** A cell that is still there this long after its own end is stopped: its error can leave microtasks. */
const RELEASE_GRACE_MS = 50;
/** A cell that is still there this long after its stop counts as stuck, even if it is not computing. */
const STOP_GRACE_MS = 2000;
/** How long the other cells of a worker may go on beside one that is stuck. */
const STUCK_LIMIT_MS = 300_000;

const HOG = "another cell in it used too much memory. Give each user a tenant to keep them apart";

/** A cell, as its worker sees it. */
export interface HostedCell {
  readonly session: { readonly tenant: string | undefined; readonly counters?: Counters };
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
  readonly confinement: Greeting["confinement"] | undefined;
  send(kind: number, number: number, text: string): void;
  stop(): void;
  /** Kills the worker as soon as that harms no other cell. */
  retire(): void;
  kill(reason: string): void;
}

interface CellSlot {
  cell: HostedCell;
  startedAt: number;
  isLive: boolean;
  /** What the worker held when the cell began to wait. Absent while the cell may be computing. */
  parkedAtBytes?: number | undefined;
  cancelDeadline?: () => void;
}

export interface WorkerContext extends WorkerOptions {
  /** The worker became ready, has room again, or was retired. */
  changed(): void;
  died(worker: Worker, death: Death): void;
}

export class Worker {
  readonly process: WorkerProcess;
  greeting: Greeting | undefined;
  /** The tenant that it serves, for good. Absent until that is decided. */
  owner: { tenant: string | undefined } | undefined;
  /** The session of its latest cell, whose isolate it may have kept. */
  lastSession: WeakRef<object> | undefined;
  /** Cells that have not ended, by session. */
  readonly #sessions = new Map<object, number>();
  readonly #context: WorkerContext;
  readonly #slots = new Map<number, CellSlot>();
  readonly #stopping = new Set<CellSlot>();
  #ceiling: MemoryCeiling | undefined;
  #lastNumber = 0;
  #isRetired = false;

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

  /** Whether it takes cells, or will once it has started. */
  get isInService(): boolean {
    return !this.#isRetired && !this.process.isDying;
  }

  get isReady(): boolean {
    return this.greeting !== undefined;
  }

  /** Such a worker may be about to retire, so another is a better choice. */
  get isStoppingCell(): boolean {
    return this.#stopping.size > 0;
  }

  get hasLiveCells(): boolean {
    return this.#sessions.size > 0;
  }

  /** Of the cells that have not ended. Infinity if there is none. */
  get oldestCellStartedAt(): number {
    return this.#slots.values().find(({ isLive }) => isLive)?.startedAt ?? Infinity;
  }

  serves(session: object): boolean {
    return this.#sessions.has(session);
  }

  accept(cell: HostedCell): void {
    const { session } = cell;
    const number = (this.#lastNumber = (this.#lastNumber % (2 ** 31 - 1)) + 1);
    const slot: CellSlot = { cell, startedAt: performance.now(), isLive: true };
    this.owner ??= { tenant: session.tenant };
    if (this.lastSession?.deref() !== session) this.lastSession = new WeakRef(session);
    this.#slots.set(number, slot);
    this.#sessions.set(session, (this.#sessions.get(session) ?? 0) + 1);
    (this.#ceiling ??= new MemoryCeiling(this.process.memory)).add(cell.memoryMb);
    this.process.setNeeded(true);
    cell.placed({
      confinement: this.greeting?.confinement,
      send: (kind, argument, text) => {
        slot.parkedAtBytes = undefined;
        this.process.send(kind, number, argument, text);
      },
      stop: () => {
        if (slot.isLive) this.#stop(number, slot);
      },
      retire: () => this.#retire(),
      kill: (reason) => this.process.kill(reason),
    });
  }

  #ready(greeting: Greeting): void {
    this.greeting = greeting;
    this.process.setNeeded(false);
    this.#context.changed();
  }

  #stop(number: number, slot: CellSlot): void {
    this.#stopping.add(slot);
    this.process.send(ToWorker.stop, number);
    slot.cancelDeadline = afterPendingInput(STOP_GRACE_MS, () => this.#giveUpOn(slot));
    this.#leave(slot);
  }

  #ended(number: number, slot: CellSlot): void {
    slot.cancelDeadline ??= afterPendingInput(RELEASE_GRACE_MS, () => this.#stop(number, slot));
    this.#leave(slot);
  }

  #giveUpOn(slot: CellSlot): void {
    slot.cancelDeadline?.();
    slot.cancelDeadline = afterPendingInput(STUCK_LIMIT_MS, () =>
      this.process.kill(
        `another cell in it could not be stopped for ${STUCK_LIMIT_MS / 60_000} minutes. Give each user a tenant to keep them apart`,
      ),
    );
    this.#retire();
  }

  #retire(): void {
    this.#isRetired = true;
    this.#endIfDone();
    this.#context.changed();
  }

  #endIfDone(): void {
    if (this.#isRetired && !this.hasLiveCells) this.process.kill("it was replaced");
  }

  #leave(slot: CellSlot): void {
    if (!slot.isLive) return;
    slot.isLive = false;
    const { session } = slot.cell;
    const left = (this.#sessions.get(session) ?? 0) - 1;
    if (left > 0) this.#sessions.set(session, left);
    else this.#sessions.delete(session);
    this.#endIfDone();
  }

  #receive(message: Message): void {
    const { kind, number } = message;
    const slot = this.#slots.get(message.cell);
    if (!slot) return;
    const { counters } = slot.cell.session;
    if (kind === FromWorker.claimed && counters) counters.isolatesClaimed++;
    else if (kind === FromWorker.parsing && counters) counters.parses++;
    else if (kind === FromWorker.parked) {
      slot.parkedAtBytes = number === 1 ? this.process.privateBytes : undefined;
    } else if (kind === FromWorker.ended) this.#ended(message.cell, slot);
    else if (kind === FromWorker.stuck) this.#giveUpOn(slot);
    else if (kind === FromWorker.outOfMemory) this.process.kill(HOG);
    else if (kind === FromWorker.released) this.#release(message.cell, slot);
    slot.cell.receive(message);
  }

  #release(number: number, slot: CellSlot): void {
    this.#leave(slot);
    slot.cancelDeadline?.();
    this.#slots.delete(number);
    this.#stopping.delete(slot);
    if (this.#slots.size === 0) this.process.setNeeded(false);
    if (this.#ceiling?.remove(slot.cell.memoryMb)) this.#retire();
    else this.#context.changed();
  }

  /** Memory is measured by the process, so a cell is blamed only if no other could have taken it. */
  #culpritAmong(slots: CellSlot[]): CellSlot | undefined {
    if (slots.length === 1) return slots[0];
    const [running, another] = slots.filter(({ parkedAtBytes }) => parkedAtBytes === undefined);
    if (!running || another) return undefined;
    const heldBytes = slots.reduce(
      (most, { parkedAtBytes = 0 }) => Math.max(most, parkedAtBytes),
      0,
    );
    return this.#ceiling?.hasRoom(heldBytes, running.cell.memoryMb) ? running : undefined;
  }

  #died(death: Death): void {
    const slots = [...this.#slots.values()];
    const culprit = death.isOutOfMemory ? this.#culpritAmong(slots) : undefined;
    const unblamed =
      "its cells together used too much memory. Give each user a tenant to keep them apart";
    const reason = death.isOutOfMemory ? (culprit ? HOG : unblamed) : death.reason;
    for (const slot of slots) {
      slot.cancelDeadline?.();
      slot.isLive = false;
    }
    this.#slots.clear();
    this.#sessions.clear();
    this.#context.died(this, death);
    for (const slot of slots) slot.cell.lost(reason, slot === culprit);
  }
}
