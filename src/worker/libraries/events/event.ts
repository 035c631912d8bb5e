import { host } from "./host.js";

/** What only a dispatch may change. */
export interface Flight {
  target: object | null;
  isDispatching: boolean;
  isTrusted: boolean;
  isInPassiveListener: boolean;
  isStopped: boolean;
}

/** Throws a `TypeError` for anything but an event. */
export let flightOf: (event: Event) => Flight;

/** Minifying renames a class, and a program may print its name. */
export function nameClass(maker: { prototype: object }, name: string): void {
  Object.defineProperty(maker, "name", { value: name });
  Object.defineProperty(maker.prototype, Symbol.toStringTag, { value: name, configurable: true });
}

type Init = { bubbles?: unknown; cancelable?: unknown; composed?: unknown } | null;

export class Event {
  static readonly NONE = 0;
  static readonly CAPTURING_PHASE = 1;
  static readonly AT_TARGET = 2;
  static readonly BUBBLING_PHASE = 3;

  readonly #type: string;
  readonly #init: Record<"bubbles" | "cancelable" | "composed", boolean>;
  readonly #timeStamp = host.now();
  readonly #flight: Flight = {
    target: null,
    isDispatching: false,
    isTrusted: false,
    isInPassiveListener: false,
    isStopped: false,
  };
  #isPrevented = false;
  #cancelsBubble = false;

  static {
    nameClass(this, "Event");
    flightOf = (event) => {
      if (!(#flight in Object(event))) throw new TypeError("The argument must be an Event");
      return event.#flight;
    };
  }

  constructor(...args: [type?: unknown, init?: Init]) {
    if (args.length === 0) throw new TypeError("An Event needs a type");
    const [type, init = null] = args;
    if (typeof init !== "object") throw new TypeError("An Event's options must be an object");
    this.#type = String(type);
    this.#init = {
      bubbles: Boolean(init?.bubbles),
      cancelable: Boolean(init?.cancelable),
      composed: Boolean(init?.composed),
    };
  }

  get type(): string {
    return this.#type;
  }
  get bubbles(): boolean {
    return this.#init.bubbles;
  }
  get cancelable(): boolean {
    return this.#init.cancelable;
  }
  get composed(): boolean {
    return this.#init.composed;
  }
  get timeStamp(): number {
    return this.#timeStamp;
  }
  get isTrusted(): boolean {
    return this.#flight.isTrusted;
  }
  get target(): object | null {
    return this.#flight.target;
  }
  get srcElement(): object | null {
    return this.#flight.target;
  }
  get currentTarget(): object | null {
    return this.#flight.isDispatching ? this.#flight.target : null;
  }
  get eventPhase(): number {
    return this.#flight.isDispatching ? Event.AT_TARGET : Event.NONE;
  }
  get defaultPrevented(): boolean {
    return this.#isPrevented;
  }
  get returnValue(): boolean {
    return !this.#isPrevented;
  }
  get cancelBubble(): boolean {
    return this.#cancelsBubble;
  }
  set cancelBubble(cancels: boolean) {
    if (cancels) this.#cancelsBubble = true;
  }

  composedPath(): unknown[] {
    return this.#flight.isDispatching ? [this.#flight.target] : [];
  }

  preventDefault(): void {
    if (this.#init.cancelable && !this.#flight.isInPassiveListener) this.#isPrevented = true;
  }

  stopPropagation(): void {
    this.#cancelsBubble = true;
  }

  stopImmediatePropagation(): void {
    this.#cancelsBubble = this.#flight.isStopped = true;
  }
}
