import { addon } from "../addon/addon.js";

/** Made before the worker is confined, and given no ceiling: it only measures. */
const ownMemory = new (addon().MemoryWatch)(process.pid, "self");

/** Collects a cell's garbage each time the worker grows by half of the cell's memory limit. */
export class MemoryRelief {
  readonly #cell: number;
  readonly #stepBytes: number;
  #lowestBytes = Infinity;

  constructor(cell: number, memoryMb: number) {
    this.#cell = cell;
    this.#stepBytes = memoryMb * 2 ** 19;
  }

  /** Call now and then while the cell computes. */
  check(): void {
    const bytes = ownMemory.privateBytes();
    const hasGrown = bytes > this.#lowestBytes + this.#stepBytes;
    if (hasGrown) addon().requestCollection(this.#cell);
    if (hasGrown || bytes < this.#lowestBytes) this.#lowestBytes = bytes;
  }
}
