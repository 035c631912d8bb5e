import { type Event, flightOf, nameClass } from "./event.js";
import { host } from "./host.js";
import { reportUncaught } from "./uncaught.js";

type Callback = ((event: Event) => unknown) | { handleEvent?: (event: Event) => unknown };

interface Options {
  capture?: unknown;
  once?: unknown;
  passive?: unknown;
  signal?: EventTarget & { aborted: boolean };
}

interface Listener {
  callback: Callback;
  once: boolean;
  passive: boolean;
  remove(): void;
}

/** The listeners for one type of event. A callback may be there twice: with `capture`, and without. */
class Listeners {
  readonly inOrder = new Set<Listener>();
  readonly #plain = new Map<Callback, Listener>();
  readonly #capturing = new Map<Callback, Listener>();

  byCallback({ capture }: Options): Map<Callback, Listener> {
    return capture ? this.#capturing : this.#plain;
  }
}

const readOptions = (options: Options | boolean | null | undefined): Options =>
  typeof options === "boolean" ? { capture: options } : (options ?? {});

export class EventTarget {
  readonly #byType = new Map<string, Listeners>();

  static {
    nameClass(this, "EventTarget");
  }

  addEventListener(type: unknown, callback?: Callback | null, given?: Options | boolean): void {
    if (callback === undefined || callback === null) return;
    if (Object(callback) !== callback) {
      throw new TypeError("A listener must be a function or an object");
    }
    const options = readOptions(given);
    const { signal } = options;
    if (signal !== undefined && !("aborted" in Object(signal))) {
      throw new TypeError("The signal must be an AbortSignal");
    }
    const listeners = this.#byType.get(String(type)) ?? new Listeners();
    const byCallback = listeners.byCallback(options);
    if (signal?.aborted || byCallback.has(callback)) return;
    const remove = (): void => {
      if (listeners.inOrder.delete(listener)) byCallback.delete(callback);
      signal?.removeEventListener("abort", remove);
    };
    const listener = { callback, once: !!options.once, passive: !!options.passive, remove };
    this.#byType.set(String(type), listeners);
    listeners.inOrder.add(listener);
    byCallback.set(callback, listener);
    signal?.addEventListener("abort", remove);
  }

  removeEventListener(type: unknown, callback: Callback, options?: Options | boolean): void {
    this.#byType.get(String(type))?.byCallback(readOptions(options)).get(callback)?.remove();
  }

  /** By the DOM standard, and unlike in Node, a listener that is added meanwhile does not hear it. */
  dispatchEvent(event: Event): boolean {
    const flight = flightOf(event);
    if (flight.isDispatching) {
      const DOMException = host.global("DOMException");
      throw new DOMException("The event is already being dispatched", "InvalidStateError");
    }
    const listeners = this.#byType.get(event.type)?.inOrder ?? new Set();
    flight.target = this;
    flight.isDispatching = true;
    for (const listener of Array.from(listeners)) {
      if (flight.isStopped) break;
      if (!listeners.has(listener)) continue;
      if (listener.once) listener.remove();
      flight.isInPassiveListener = listener.passive;
      try {
        const { callback } = listener;
        if (typeof callback === "function") callback.call(this, event);
        else callback.handleEvent?.(event);
      } catch (thrown) {
        reportUncaught(host, thrown);
      }
    }
    flight.isDispatching = flight.isInPassiveListener = false;
    return !event.defaultPrevented;
  }
}
