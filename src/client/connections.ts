// Gives each new session a live connection, and dials again when the last one is of no more use.
// A session stays on its own connection, so nothing that was sent is ever sent again.
import { SealrunError } from "../contract/errors.js";
import type { Connection } from "./wire.js";

/** One session's use of a connection. */
export interface Use extends Disposable {
  readonly connection: Connection;
  /** Later sessions get another connection. This one is closed once its sessions have ended. */
  retire(): void;
}

export class Connections {
  /** Its host's offer is the best guess at what the next connection will have. */
  latest: Connection;
  readonly #dial: () => Promise<Connection>;
  readonly #users = new Map<Connection, number>();
  readonly #closing = new Set<Promise<void>>();
  #current: Connection | undefined;
  #dialing: Promise<void> | undefined;
  #isClosed = false;

  constructor(dial: () => Promise<Connection>, first: Connection) {
    this.#dial = dial;
    this.#current = this.latest = first;
    this.#users.set(first, 0);
  }

  async use(): Promise<Use> {
    if (this.#current?.isLost) this.#retire(this.#current);
    while (!this.#current) {
      if (this.#isClosed) throw new SealrunError("closed", "the connection is closed");
      await (this.#dialing ??= this.#dialAgain().finally(() => (this.#dialing = undefined)));
    }
    const connection = this.#current;
    this.#count(connection, 1);
    return {
      connection,
      retire: () => this.#retire(connection),
      [Symbol.dispose]: () => this.#count(connection, -1),
    };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#dialing?.catch(() => {});
    this.#current = undefined;
    for (const connection of this.#users.keys()) this.#close(connection);
    await Promise.all(this.#closing);
  }

  async #dialAgain(): Promise<void> {
    this.#current = this.latest = await this.#dial();
    this.#users.set(this.latest, 0);
  }

  #retire(connection: Connection): void {
    if (this.#current === connection) this.#current = undefined;
    this.#count(connection, 0);
  }

  #count(connection: Connection, change: number): void {
    const users = this.#users.get(connection);
    if (users === undefined) return;
    this.#users.set(connection, users + change);
    if (users + change === 0 && connection !== this.#current) this.#close(connection);
  }

  #close(connection: Connection): void {
    this.#users.delete(connection);
    const closing = connection.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}
