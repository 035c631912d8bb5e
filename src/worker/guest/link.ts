import { CATEGORIES, type Category } from "../../contract/categories.js";
import type { CellLimits } from "../../contract/limits.js";
import { FromWorker, MAX_ERROR_LENGTH } from "../../ipc/messages.js";
import type { Engine } from "./engine.js";
import { slice, table } from "./intrinsics.js";

const CATEGORY_NUMBERS = table<number>();
for (const [number, category] of CATEGORIES.entries()) CATEGORY_NUMBERS[category] = number;

/** A cell may run this far ahead of a client that is not reading. */
const UNPACED_BYTES = 2 ** 20;
const ENVELOPE_BYTES = 256;

/**
 * The cell's line to the runtime. The runtime enforces the limits; they are checked here only so
 * that a text which is plainly too large is never copied out of the isolate.
 */
export class Link {
  readonly engine: Engine;
  readonly limits: CellLimits;
  #unpacedBytes = 0;

  constructor(engine: Engine, limits: CellLimits) {
    this.engine = engine;
    this.limits = limits;
  }

  send(kind: number, number: number, text: string, limit: `${string}Bytes` & keyof CellLimits) {
    if (text.length > this.limits[limit]) this.exceed(limit);
    if (kind === FromWorker.call || kind === FromWorker.notify) this.#pace(text.length);
    this.engine.send(kind, number, text);
  }

  #pace(length: number): void {
    if (this.#unpacedBytes > UNPACED_BYTES) {
      this.engine.ask(FromWorker.pace, 0, "");
      this.#unpacedBytes = 0;
    }
    this.#unpacedBytes += ENVELOPE_BYTES + length;
  }

  end(category: Category, error = ""): void {
    const text = slice(error, 0, MAX_ERROR_LENGTH);
    this.engine.sendUsage();
    this.engine.send(FromWorker.ended, CATEGORY_NUMBERS[category] ?? CATEGORIES.length, text);
  }

  exceed(limit: keyof CellLimits): never {
    this.engine.sendUsage();
    this.engine.send(FromWorker.exceeded, 0, limit);
    this.halt();
  }

  /** Termination takes hold only at a loop or a call. Without one, later statements would run. */
  halt(): never {
    this.engine.terminate();
    for (;;);
  }
}
