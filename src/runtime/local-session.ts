import type { CellLimits } from "../config/limits.js";
import {
  type CellDelegate,
  type CellRequest,
  type Ending,
  missingCell,
  type Mode,
  type Outcome,
  type Patience,
  type SessionBackend,
} from "../contract/cell.js";
import { SealrunError } from "../contract/errors.js";
import type { Admission } from "./admission.js";
import { Cell, type CellHome } from "./cell.js";
import type { Counters } from "./counters.js";
import { SessionStore } from "./store.js";

export interface SessionOwner {
  readonly counters: Counters;
  /** Throws if a raw cell cannot be taken. A reference gets an ending, so that it is attested. */
  admit(session: LocalSession, request: CellRequest): Admission | Ending;
  cellCountChanged(change: number): void;
  closed(session: LocalSession): void;
}

/** The cells and the store of one session in this runtime. */
export class LocalSession implements SessionBackend, CellHome {
  readonly mode: Mode;
  readonly limits: CellLimits;
  readonly allowEval: boolean;
  readonly store: SessionStore;
  readonly counters: Counters;
  openCalls = 0;
  readonly #owner: SessionOwner;
  readonly #cells = new Map<string, Cell>();
  #lastCellId = 0;
  #closing: Promise<void> | undefined;

  constructor(owner: SessionOwner, mode: Mode, limits: CellLimits, allowEval: boolean) {
    this.#owner = owner;
    this.mode = mode;
    this.limits = limits;
    this.allowEval = allowEval;
    this.store = new SessionStore(limits.storeBytes);
    this.counters = owner.counters;
  }

  /** Throws at once for a request that is refused, before the delegate hears anything. */
  execute(request: CellRequest, delegate: CellDelegate): Promise<Outcome> {
    if (this.#closing) throw new SealrunError("closed", "the session is closed");
    const admission = this.#owner.admit(this, request);
    const cell = new Cell(String(++this.#lastCellId), this, request.tools, delegate);
    this.#cells.set(cell.id, cell);
    this.#owner.cellCountChanged(1);
    const outcome = cell.observe(request);
    delegate.started(cell.id);
    cell.begin(admission);
    return outcome;
  }

  /** Throws at once if the cell has an observer. */
  wait(cellId: string, patience: Patience): Promise<Outcome> {
    return this.#cells.get(cellId)?.observe(patience) ?? Promise.resolve(missingCell(cellId));
  }

  terminate(cellId: string): Promise<Outcome> {
    return this.#cells.get(cellId)?.terminate() ?? Promise.resolve(missingCell(cellId));
  }

  /** Makes a cell's observer yield now. */
  yield(cellId: string): void {
    this.#cells.get(cellId)?.observation.yield();
  }

  /** Fails a cell's observer, and leaves the cell running. */
  abandon(cellId: string, error: Error): void {
    this.#cells.get(cellId)?.observation.abandon(error);
  }

  collected(cell: Cell): void {
    this.#cells.delete(cell.id);
    this.#owner.cellCountChanged(-1);
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    // Set first: a tool that hears of its cancellation must find the session closed.
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#closing = promise;
    this.#owner.closed(this);
    const endings = [...this.#cells.values()].map((cell) => cell.terminate());
    void Promise.all(endings).then(() => resolve());
    return promise;
  }
}
