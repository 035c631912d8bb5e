import { EventTarget } from "./event-target.js";
import { Event, flightOf, nameClass } from "./event.js";
import { host } from "./host.js";

/** Only this file has it, so no program can construct a signal. */
const PERMIT = Symbol();

const exception = (message: string, name: string): Error =>
  new (host.global("DOMException"))(message, name);
const orAbortError = (reason: unknown): unknown =>
  reason === undefined ? exception("This operation was aborted", "AbortError") : reason;

let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  /** Undefined until the signal is aborted. */
  #reason: unknown;
  #onabort: unknown = null;
  /** A signal from `any` follows the first sources directly, however deeply it was combined. */
  #sources = new Set<AbortSignal>([this]);
  readonly #followers = new Set<AbortSignal>();

  static {
    nameClass(this, "AbortSignal");
    abort = (source, given) => {
      if (source.#reason !== undefined) return;
      const reason = orAbortError(given);
      const signals = [source, ...source.#followers];
      for (const signal of signals) {
        signal.#reason = reason;
        for (const other of signal.#sources) other.#followers.delete(signal);
      }
      for (const signal of signals) {
        const event = new Event("abort");
        flightOf(event).isTrusted = true;
        signal.dispatchEvent(event);
      }
    };
  }

  constructor(permit: unknown) {
    if (permit !== PERMIT) throw new TypeError("Illegal constructor");
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(PERMIT);
    signal.#reason = orAbortError(reason);
    return signal;
  }

  static timeout(ms: unknown): AbortSignal {
    if (typeof ms !== "number") throw new TypeError("The delay must be a number");
    if (ms >>> 0 !== ms) throw new RangeError("The delay must be an integer from 0 to 4294967295");
    const signal = new AbortSignal(PERMIT);
    const message = "The operation was aborted due to timeout";
    host.setTimeout(() => abort(signal, exception(message, "TimeoutError")), ms);
    return signal;
  }

  /** By the DOM standard, and unlike in Node, it takes the reason of the source that aborts first. */
  static any(given: Iterable<AbortSignal>): AbortSignal {
    const signals = [...given];
    if (!signals.every((signal) => #reason in Object(signal))) {
      throw new TypeError("Each item must be an AbortSignal");
    }
    const aborted = signals.find((signal) => signal.#reason !== undefined);
    if (aborted) return AbortSignal.abort(aborted.#reason);
    const follower = new AbortSignal(PERMIT);
    follower.#sources = new Set(signals.flatMap((signal) => [...signal.#sources]));
    for (const source of follower.#sources) source.#followers.add(follower);
    return follower;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  get onabort(): unknown {
    return this.#onabort;
  }

  set onabort(handler: unknown) {
    this.#onabort = handler ?? null;
    if (typeof handler === "function") this.addEventListener("abort", this.#callHandler);
  }

  readonly #callHandler = (event: Event): void => {
    if (typeof this.#onabort === "function") this.#onabort(event);
  };

  throwIfAborted(): void {
    if (this.#reason !== undefined) throw this.#reason;
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(PERMIT);

  static {
    nameClass(this, "AbortController");
  }

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}
