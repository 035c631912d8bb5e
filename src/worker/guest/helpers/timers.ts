import { apply, isFinite, NativeTypeError, table, trunc } from "../intrinsics.js";
import type { Link } from "../link.js";

interface Timer {
  id: number;
  due: number;
  callback: () => unknown;
  position: number;
  /** Zero if it fires once. */
  periodMs: number;
}

/** Timers with equal deadlines fire in the order of their creation. */
function isBefore(a: Timer, b: Timer): boolean {
  return a.due < b.due || (a.due === b.due && a.id < b.id);
}

/** The cell's pending timers, in a binary heap. */
export class Timers {
  readonly #link: Link;
  readonly #byId = table<Timer>();
  readonly #heap = table<Timer>();
  #size = 0;
  #lastId = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  readonly globals = {
    clearTimeout: (id: unknown): void => {
      const number = toNumber(id);
      if (number === undefined) throw "clearTimeout expects a numeric timeout id";
      const timer = this.#byId[trunc(number)];
      if (timer) this.#remove(timer);
    },
    setTimeout: (callback: unknown, delay: unknown): number => {
      if (!isCallback(callback)) throw "setTimeout expects a function callback";
      return this.#add(callback, wholeMs(delay), 0);
    },
  };

  /** Unlike Codex's, these pass on extra arguments, and throw errors where those throw strings. */
  webGlobals() {
    return {
      setTimeout: (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
        this.#add(withArguments(callback, args), wholeMs(delay), 0),
      setInterval: (callback: unknown, delay?: unknown, ...args: unknown[]): number => {
        const periodMs = wholeMs(delay) || 1;
        return this.#add(withArguments(callback, args), periodMs, periodMs);
      },
      clearTimeout: (id: unknown): void => this.globals.clearTimeout(toNumber(id)),
    };
  }

  get size(): number {
    return this.#size;
  }

  /** Infinity if none is pending. */
  get firstDue(): number {
    return this.#heap[0]?.due ?? Infinity;
  }

  /** The callback of a timer that was due by `cutoff`, or else how long to sleep. */
  takeDue(cutoff: number): (() => unknown) | number {
    const first = this.#heap[0];
    if (!first) return Infinity;
    if (first.due > cutoff) {
      const delayMs = first.due - this.#link.engine.now();
      return delayMs > 0 ? delayMs : 0;
    }
    if (first.periodMs > 0) {
      first.due = this.#link.engine.now() + first.periodMs;
      this.#settle(first, 0);
    } else this.#remove(first);
    return first.callback;
  }

  postpone(delayMs: number): void {
    for (let at = 0, timer; (timer = this.#heap[at]); at++) timer.due += delayMs;
  }

  #add(callback: () => unknown, delayMs: number, periodMs: number): number {
    if (this.#size >= this.#link.limits.timers) this.#link.exceed("timers");
    const due = this.#link.engine.now() + delayMs;
    const timer = { id: ++this.#lastId, due, callback, position: this.#size++, periodMs };
    this.#byId[timer.id] = timer;
    this.#settle(timer, timer.position);
    return timer.id;
  }

  #remove(timer: Timer): void {
    delete this.#byId[timer.id];
    const last = this.#heap[--this.#size];
    this.#heap[this.#size] = undefined;
    if (last && last !== timer) this.#settle(last, timer.position);
  }

  /** Moves a timer up or down from a vacant position to where it belongs. */
  #settle(timer: Timer, vacant: number): void {
    for (let other; (other = this.#outOfOrder(timer, vacant));) {
      const { position } = other;
      this.#place(other, vacant);
      vacant = position;
    }
    this.#place(timer, vacant);
  }

  #outOfOrder(timer: Timer, position: number): Timer | undefined {
    const parent = position > 0 ? this.#heap[(position - 1) >> 1] : undefined;
    if (parent && isBefore(timer, parent)) return parent;
    const left = this.#heap[2 * position + 1];
    const right = this.#heap[2 * position + 2];
    const child = left && right && isBefore(right, left) ? right : left;
    return child && isBefore(child, timer) ? child : undefined;
  }

  #place(timer: Timer, position: number): void {
    this.#heap[position] = timer;
    timer.position = position;
  }
}

function isCallback(value: unknown): value is () => unknown {
  return typeof value === "function";
}

function withArguments(callback: unknown, args: unknown[]): () => unknown {
  if (!isCallback(callback)) throw new NativeTypeError("A timer's callback must be a function");
  return () => apply(callback, undefined, args);
}

function wholeMs(delay: unknown): number {
  const ms = toNumber(delay) ?? 0;
  return isFinite(ms) && ms > 0 ? trunc(ms) : 0;
}

function toNumber(value: unknown): number | undefined {
  try {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- `Number()` accepts a BigInt
    return +(value as string);
  } catch {
    return undefined;
  }
}
