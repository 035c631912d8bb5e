// The memory of a whole runtime: its workers, and the text that it holds for cells in the
// application's own heap. A cell's limits bound one cell; this bounds them all together.
import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";

const MIB = 2 ** 20;
/** Every account may hold this much whatever the budget, so that small cells outlive a large one. */
const FREE_BYTES = 16 * 1024;
/** New cells wait well before the budget is full, so that those that run have room to finish. */
const SHARE_FOR_STARTING = 0.75;

/** V8 keeps ASCII in one byte a character. Other text can take two for each of its characters. */
export function heapBytes(length: number, utf8Bytes: number): number {
  return length === utf8Bytes ? length : 2 * length;
}

/** Three quarters of the cgroup's memory or the machine's, whichever is less. */
function defaultBytes(): number {
  return 0.75 * Math.min(process.constrainedMemory() || Infinity, totalmem());
}

export class MemoryBudget {
  /** Of the workers that have a cell, by their own reports. */
  workerBytes = 0;
  heldBytes = 0;
  readonly #totalBytes: number;
  readonly #mostHeldBytes = getHeapStatistics().heap_size_limit / 2;

  constructor(totalMemoryMb: number | undefined) {
    this.#totalBytes = totalMemoryMb === undefined ? defaultBytes() : totalMemoryMb * MIB;
  }

  get admitsCell(): boolean {
    return this.workerBytes + this.heldBytes <= SHARE_FOR_STARTING * this.#totalBytes;
  }

  canHold(bytes: number): boolean {
    const held = this.heldBytes + bytes;
    return held <= this.#mostHeldBytes && this.workerBytes + held <= this.#totalBytes;
  }
}

/** What one cell or one store holds. */
export class MemoryAccount {
  readonly #budget: MemoryBudget;
  #bytes = 0;

  constructor(budget: MemoryBudget) {
    this.#budget = budget;
  }

  /** Returns false, and changes nothing, if the budget has no room. The change may be negative. */
  tryAdd(change: number): boolean {
    const fits = change <= 0 || this.#bytes + change <= FREE_BYTES || this.#budget.canHold(change);
    if (fits) this.add(change);
    return fits;
  }

  /** For memory that is there already. What `clear` has given back is not given back again. */
  add(change: number): void {
    const bytes = Math.max(this.#bytes + change, 0);
    this.#budget.heldBytes += bytes - this.#bytes;
    this.#bytes = bytes;
  }

  clear(): void {
    this.add(-this.#bytes);
  }
}
