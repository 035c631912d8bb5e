export const LONGEST_NODE_DELAY_MS = 2 ** 31 - 1;

/** `setTimeout` for any delay: Node's own fires at once past 2^31 ms. Returns its canceller. */
export function startTimer(delayMs: number, callback: () => void): () => void {
  if (delayMs === Infinity) return () => {};
  let timer: NodeJS.Timeout;
  const arm = (leftMs: number): void => {
    timer =
      leftMs > LONGEST_NODE_DELAY_MS
        ? setTimeout(arm, LONGEST_NODE_DELAY_MS, leftMs - LONGEST_NODE_DELAY_MS)
        : setTimeout(callback, leftMs);
  };
  arm(Math.max(delayMs, 0));
  return () => clearTimeout(timer);
}

/** A deadline that first lets the event loop read what is waiting. Returns its canceller. */
export function afterPendingInput(delayMs: number, callback: () => void): () => void {
  let immediate: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => (immediate = setImmediate(callback)), delayMs).unref();
  return () => {
    clearTimeout(timer);
    clearImmediate(immediate);
  };
}

/** A `startTimer` whose timers stand still while the clock is held. */
export class HoldableClock {
  /** Hears each hold begin and end. */
  onHold: ((isHeld: boolean) => void) | undefined;
  #heldMs = 0;
  #heldSince: number | undefined;
  readonly #waiting = new Set<() => void>();

  /** One holder at a time. */
  hold(): Disposable {
    const since = (this.#heldSince = performance.now());
    this.onHold?.(true);
    return {
      [Symbol.dispose]: () => {
        this.#heldMs += performance.now() - since;
        this.#heldSince = undefined;
        this.onHold?.(false);
        for (const check of this.#waiting) check();
      },
    };
  }

  readonly startTimer: typeof startTimer = (delayMs, callback) => {
    const dueAt = this.#now + delayMs;
    let cancel = (): void => {};
    const check = (): void => {
      this.#waiting.delete(check);
      if (this.#now >= dueAt) callback();
      else if (this.#heldSince === undefined) cancel = startTimer(dueAt - this.#now, check);
      else this.#waiting.add(check);
    };
    check();
    return () => {
      this.#waiting.delete(check);
      cancel();
    };
  };

  get #now(): number {
    return (this.#heldSince ?? performance.now()) - this.#heldMs;
  }
}
