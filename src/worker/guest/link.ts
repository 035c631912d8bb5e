import { CATEGORIES, type Category } from "../../contract/categories.js";
import type { CellLimits } from "../../contract/limits.js";
import { FromWorker, MAX_ERROR_LENGTH } from "../../ipc/messages.js";
import type { Engine } from "./engine.js";
import { matches, slice, table } from "./intrinsics.js";

const CATEGORY_NUMBERS = table<number>();
for (const [number, category] of CATEGORIES.entries()) CATEGORY_NUMBERS[category] = number;

/** A cell may run this far ahead of a client that is not reading. */
const UNPACED_BYTES = 2 ** 20;
const ENVELOPE_BYTES = 256;

/** V8 reports these limits with an exception. Left uncaught, it ends the cell like any limit. */
const OUT_OF_ROOM =
  /^RangeError: (Array buffer allocation failed|ArrayBuffer\.prototype\.\w+: Out of memory|Invalid string length|(Map|Set) maximum size exceeded)/;

export type ByteLimit = `${string}Bytes` & keyof CellLimits;

/**
 * The cell's line to the runtime. The runtime enforces the limits; they are checked here only so
 * that a text which is plainly too large is never copied out of the isolate.
 */
export class Link {
  readonly engine: Engine;
  readonly limits: CellLimits;
  /** Set once the cell has ended. */
  category: Category | undefined;
  /** Hears of each message that has an effect outside the cell, and may halt the cell. */
  beforeEffect: ((kind: number, text: string) => void) | undefined;
  #unpacedBytes = 0;

  constructor(engine: Engine, limits: CellLimits) {
    this.engine = engine;
    this.limits = limits;
  }

  send(kind: number, number: number, text: string, limit: ByteLimit): void {
    this.check(kind, text, limit);
    this.sendChecked(kind, number, text);
  }

  /** Returns only if the program may send this message now. */
  check(kind: number, text: string, limit: ByteLimit): void {
    if (kind !== FromWorker.yield) this.beforeEffect?.(kind, text);
    if (text.length > this.limits[limit]) this.exceed(limit);
  }

  sendChecked(kind: number, number: number, text: string): void {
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

  end(told: Category, error = ""): void {
    const isOutOfRoom = told === "runtime_error" && matches(OUT_OF_ROOM, error);
    const category = (this.category = isOutOfRoom ? "limit_exceeded" : told);
    const text = slice(error, 0, MAX_ERROR_LENGTH);
    this.engine.sendUsage();
    this.engine.send(FromWorker.ended, CATEGORY_NUMBERS[category] ?? CATEGORIES.length, text);
  }

  exceed(limit: keyof CellLimits): never {
    this.engine.sendUsage();
    this.engine.send(FromWorker.exceeded, 0, limit);
    this.halt();
  }

  halt(): never {
    return this.engine.exit();
  }
}
