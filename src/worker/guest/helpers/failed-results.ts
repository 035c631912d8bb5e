// An MCP call that fails resolves like any other, with `isError` in its result. This keeps track of
// those that the program has not looked at. To look is to ask for `isError`, as printing or copying
// the whole result does too, or to print the reason that is in its `content`.
import {
  firstMatch,
  get,
  getOwnPropertyDescriptor,
  has,
  hasOwn,
  indexOf,
  isArray,
  isObject,
  NativeProxy,
  setPrototypeOf,
  slice,
  table,
  weakSetAdd,
  weakSetHas,
} from "../intrinsics.js";

const MAX_REASON_LENGTH = 1000;
/** Text that reads the same in a string, in JSON and on the console. A longer run says more. */
const UNESCAPED_RUNS = [/[^\p{Cc}"'`\\]{12,48}/u, /[^\p{Cc}"'`\\]{1,11}/u];

export interface Failure {
  id: number;
  tool: string;
  reason: string;
  /** A piece of the reason, once the program has read the `content`. */
  excerpt: string | undefined;
}

function reasonIn(content: unknown[]): string {
  for (let index = 0; index < content.length; index++) {
    const block = content[index];
    if (!isObject(block) || !hasOwn(block, "text") || typeof block.text !== "string") continue;
    return slice(block.text, 0, MAX_REASON_LENGTH);
  }
  return "";
}

function excerptOf(reason: string): string | undefined {
  let excerpt;
  for (let index = 0, run; !excerpt && (run = UNESCAPED_RUNS[index]); index++) {
    excerpt = firstMatch(run, reason);
  }
  return excerpt;
}

export class FailedResults {
  readonly #isOn: boolean;
  readonly #unseen = table<Failure>();
  readonly #watched = new WeakSet<object>();
  #unseenCount = 0;

  constructor(isOn: boolean) {
    this.#isOn = isOn;
  }

  get firstUnseen(): Failure | undefined {
    if (this.#unseenCount > 0) for (const id in this.#unseen) return this.#unseen[id];
    return undefined;
  }

  /** What to give the program for a result. Some protocols do not mark MCP's, so the shape decides. */
  watch(result: unknown, id: number, tool: string): unknown {
    if (!this.#isOn || !isObject(result) || !hasOwn(result, "isError")) return result;
    if (result.isError !== true || !hasOwn(result, "content") || !isArray(result.content)) {
      return result;
    }
    const failure: Failure = { id, tool, reason: reasonIn(result.content), excerpt: undefined };
    this.#unseen[id] = failure;
    this.#unseenCount++;
    const touch = (key: PropertyKey): void => {
      if (key === "isError") this.#see(id);
      else if (key === "content") failure.excerpt ??= excerptOf(failure.reason);
    };
    const traps: ProxyHandler<object> = {
      get: (target, key) => (touch(key), get(target, key)),
      has: (target, key) => (touch(key), has(target, key)),
      getOwnPropertyDescriptor: (target, key) => (
        touch(key),
        getOwnPropertyDescriptor(target, key)
      ),
    };
    const watched = new NativeProxy(result, setPrototypeOf(traps, null));
    weakSetAdd(this.#watched, watched);
    return watched;
  }

  isWatched(value: object): boolean {
    return weakSetHas(this.#watched, value);
  }

  notePrinted(text: string): void {
    if (this.#unseenCount === 0) return;
    for (const key in this.#unseen) {
      const failure = this.#unseen[key];
      if (failure?.excerpt && indexOf(text, failure.excerpt) >= 0) this.#see(failure.id);
    }
  }

  /** `a.isError || b.isError` stops at the first failure, so a look counts for the later ones too. */
  #see(id: number): void {
    if (!this.#unseen[id]) return;
    for (const key in this.#unseen) {
      if (+key < id) continue;
      delete this.#unseen[key];
      this.#unseenCount--;
    }
  }
}
