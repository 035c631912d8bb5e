// Whether a listener should be sent work. Each change is logged, with its reason.
import type { Logger } from "pino";
import type { ReadinessSource } from "../host/caller.js";
import { withoutPaths } from "./telemetry.js";

/** How often the host checks itself while a client is watching. */
const WATCH_INTERVAL_MS = 1000;

type Watcher = (isReady: boolean) => void;

export class Readiness implements ReadinessSource {
  readonly #findFault: () => Promise<string | undefined>;
  readonly #log: Logger;
  /** Each with the last answer that it was given. */
  readonly #watchers = new Map<Watcher, boolean | undefined>();
  #checking: Promise<boolean> | undefined;
  #loggedFault: string | undefined;
  #isDraining = false;

  constructor(findFault: () => Promise<string | undefined>, log: Logger) {
    this.#findFault = findFault;
    this.#log = log;
    setInterval(() => {
      if (this.#watchers.size > 0) void this.check();
    }, WATCH_INTERVAL_MS).unref();
  }

  /** Callers share a check that is under way, so that answers cannot overtake each other. */
  check(): Promise<boolean> {
    if (this.#isDraining) return Promise.resolve(this.#announce(false));
    return (this.#checking ??= this.#checkNow().finally(() => (this.#checking = undefined)));
  }

  watch(watcher: Watcher): () => void {
    this.#watchers.set(watcher, undefined);
    void this.check();
    return () => void this.#watchers.delete(watcher);
  }

  /** The host is never ready again. */
  drain(): void {
    this.#isDraining = true;
    this.#announce(false);
  }

  async #checkNow(): Promise<boolean> {
    const fault = await this.#findFault();
    if (this.#isDraining) return false;
    if (fault !== this.#loggedFault) {
      if (fault === undefined) this.#log.info("ready again");
      else this.#log.error({ reason: withoutPaths(fault) }, "not ready");
      this.#loggedFault = fault;
    }
    return this.#announce(fault === undefined);
  }

  #announce(isReady: boolean): boolean {
    for (const [watcher, told] of this.#watchers) {
      if (told === isReady) continue;
      this.#watchers.set(watcher, isReady);
      watcher(isReady);
    }
    return isReady;
  }
}
