import type { CellLimits } from "../../config/limits.js";
import { CATEGORIES, type Category } from "../../contract/attestation.js";
import { FromWorker, MAX_ERROR_LENGTH } from "../messages.js";
import type { Engine } from "./engine.js";
import { slice, table } from "./intrinsics.js";

const CATEGORY_NUMBERS = table<number>();
for (const [number, category] of CATEGORIES.entries()) CATEGORY_NUMBERS[category] = number;

/**
 * The cell's line to the runtime. The runtime enforces the limits; they are checked here only so
 * that a text which is plainly too large is never copied out of the isolate.
 */
export class Link {
  readonly engine: Engine;
  readonly limits: CellLimits;

  constructor(engine: Engine, limits: CellLimits) {
    this.engine = engine;
    this.limits = limits;
  }

  send(kind: number, number: number, text: string, limit: `${string}Bytes` & keyof CellLimits) {
    if (text.length > this.limits[limit]) this.exceed(limit);
    this.engine.send(kind, number, text);
  }

  end(category: Category, error = ""): void {
    const text = slice(error, 0, MAX_ERROR_LENGTH);
    this.engine.send(FromWorker.ended, CATEGORY_NUMBERS[category] ?? CATEGORIES.length, text);
  }

  exceed(limit: keyof CellLimits): never {
    this.engine.send(FromWorker.exceeded, 0, limit);
    this.halt();
  }

  /** Termination takes hold only at a loop or a call. Without one, later statements would run. */
  halt(): never {
    this.engine.terminate();
    for (;;);
  }
}
