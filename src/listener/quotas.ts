// The sessions and cells that a listener has taken on, and each connection's share of them.
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { HostSettings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { SHUTTING_DOWN, wireRefusal } from "../contract/refusals.js";
import { type HostSession, type Service, wrapSession } from "../host/service.js";
import type { RequestListener } from "../runtime/feed/feed.js";

/** After a cell is collected, its result may be held for its notifications, or still be on its way. */
const DELIVERY_MS = 11_000;
/** For the reply to the last session's close. */
const FAREWELL_MS = 100;

type Kind = "sessions" | "cells";
type Share = Record<Kind, number>;

export class Quotas {
  readonly open: Share = { sessions: 0, cells: 0 };
  readonly #service: Service;
  readonly #most: Share;
  readonly #changes = new EventEmitter();
  #lastCollectedAt = -Infinity;
  #connections = 0;
  #isRefusing = false;

  constructor(service: Service, settings: HostSettings) {
    this.#service = service;
    this.#most = { sessions: settings.sessionsPerConnection, cells: settings.cellsPerConnection };
  }

  serviceForConnection(): Service & { holdsSession(): boolean } {
    const share: Share = { sessions: 0, cells: 0 };
    const connection = `connection ${++this.#connections}`;
    return {
      holdsSession: () => share.sessions > 0,
      servesReferences: this.#service.servesReferences,
      givesReceipts: this.#service.givesReceipts,
      answersQuestions: this.#service.answersQuestions,
      openSession: (mode, setup) => {
        // A reference session still opens during a drain, so that its requests can be attested.
        if (mode !== "reference") this.#requireService();
        this.#requireRoom(share, "sessions");
        const gate = (): void => {
          this.#requireService();
          this.#requireRoom(share, "cells");
        };
        const subscriber = () => this.#trackCell(share);
        const session = this.#service.openSession(mode, {
          ...setup,
          share: connection,
          gate,
          subscriber,
        });
        return this.#trackSession(session, share);
      },
    };
  }

  refuseMore(): void {
    this.#isRefusing = true;
  }

  /** Resolves to true once none is open, or to false if `signal` aborts first. */
  async whenNone(kind: Kind, signal: AbortSignal): Promise<boolean> {
    while (this.open[kind] > 0 && !signal.aborted) {
      await once(this.#changes, "change", { signal }).catch(() => {});
    }
    return this.open[kind] === 0;
  }

  /** A client that closes its session has had its results. Any other is given time. */
  async whenDelivered(): Promise<void> {
    const leftMs = Math.ceil(Math.max(0, this.#lastCollectedAt + DELIVERY_MS - performance.now()));
    await this.whenNone("sessions", AbortSignal.timeout(leftMs));
    await sleep(FAREWELL_MS);
  }

  #requireService(): void {
    if (this.#isRefusing) throw new SealrunError("unavailable", SHUTTING_DOWN);
  }

  #requireRoom(share: Share, kind: Kind): void {
    if (share[kind] < this.#most[kind]) return;
    throw wireRefusal("this connection", "has too many", kind);
  }

  #count(share: Share, kind: Kind, change: number): void {
    share[kind] += change;
    this.open[kind] += change;
    this.#changes.emit("change");
  }

  #trackCell(share: Share): RequestListener {
    this.#count(share, "cells", 1);
    return {
      collected: () => {
        this.#lastCollectedAt = performance.now();
        this.#count(share, "cells", -1);
      },
    };
  }

  #trackSession(session: HostSession, share: Share): HostSession {
    this.#count(share, "sessions", 1);
    let closing: Promise<void> | undefined;
    return wrapSession(session, {
      close: () => (closing ??= session.close().then(() => this.#count(share, "sessions", -1))),
    });
  }
}
