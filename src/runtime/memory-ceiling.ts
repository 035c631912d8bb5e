// The most memory that a worker may hold before it is killed. V8's own limit comes first and ends
// only the cell. This is for memory that V8 does not count, or cannot stop a cell from taking.
import type { MemoryWatch } from "../addon/addon.js";

const MIB = 2 ** 20;
/** Above V8's own limit, and far enough below twice that limit to be in time. */
const BYTES_PER_LIMIT_MB = 1.6 * MIB;
/** A worker that holds this much more than its cells can account for is replaced. */
const BLOATED_BYTES = 192 * MIB;

export class MemoryCeiling {
  readonly #watch: MemoryWatch;
  /** What the worker held when it was last empty. */
  #baselineBytes = 0;
  #limitsMb = 0;
  /** What cells that have gone may have left behind. The remaining cells must not pay for it. */
  #leftoverBytes = 0;

  constructor(watch: MemoryWatch) {
    this.#watch = watch;
  }

  add(memoryMb: number): void {
    if (this.#limitsMb === 0) {
      this.#baselineBytes = this.#watch.privateBytes();
      this.#leftoverBytes = 0;
    }
    this.#limitsMb += memoryMb;
    this.#apply();
  }

  /** Returns whether the worker has become bloated. */
  remove(memoryMb: number): boolean {
    const heldBytes = this.#watch.privateBytes();
    this.#limitsMb -= memoryMb;
    if (this.#limitsMb === 0) return heldBytes > BLOATED_BYTES;
    const mostLeft = this.#leftoverBytes + memoryMb * BYTES_PER_LIMIT_MB;
    this.#leftoverBytes = Math.min(mostLeft, Math.max(heldBytes - this.#baselineBytes, 0));
    this.#apply();
    return this.#leftoverBytes > BLOATED_BYTES + this.#limitsMb * BYTES_PER_LIMIT_MB;
  }

  /** Whether a cell could take all of its limit in a worker that already holds this much. */
  hasRoom(heldBytes: number, memoryMb: number): boolean {
    return heldBytes + memoryMb * MIB <= this.#bytes;
  }

  get #bytes(): number {
    return this.#baselineBytes + this.#leftoverBytes + this.#limitsMb * BYTES_PER_LIMIT_MB;
  }

  #apply(): void {
    this.#watch.setCeiling(this.#bytes);
  }
}
