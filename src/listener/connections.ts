// A listener's sockets. One is in its handshake until it has shown that it may be served.
import type { Socket } from "node:net";

const HANDSHAKE_MS = 10_000;

export type Refusal = "connections" | "handshakes" | "handshake_timeout" | "credentials" | "tls";

/** TLS gives a second socket for the same connection, and this is what the two have in common. */
const keyOf = (socket: Socket): string =>
  `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;

export class Connections {
  readonly #limits: { connections: number; handshakes: number };
  readonly #refused: (reason: Refusal) => void;
  /** Oldest first. */
  readonly #handshakes = new Map<string, { socket: Socket; deadline: NodeJS.Timeout }>();
  /** Oldest first, each with the test of whether it must give way to a newcomer. */
  readonly #admitted = new Map<Socket, () => boolean>();

  constructor(
    limits: { connections: number; handshakes: number },
    refused: (reason: Refusal) => void,
  ) {
    this.#limits = limits;
    this.#refused = refused;
  }

  get count(): number {
    return this.#admitted.size;
  }

  /** Makes room by dropping the oldest handshake, so that idle strangers cannot lock a client out. */
  accept(socket: Socket): void {
    const [oldest] = this.#handshakes.size < this.#limits.handshakes ? [] : this.#handshakes.keys();
    if (oldest !== undefined) this.#drop(oldest, "handshakes");
    const key = keyOf(socket);
    this.#endHandshake(key)?.destroy();
    const deadline = setTimeout(() => this.#drop(key, "handshake_timeout"), HANDSHAKE_MS);
    this.#handshakes.set(key, { socket, deadline });
    socket.on("close", () => {
      if (this.#handshakes.get(key)?.socket === socket) this.#endHandshake(key);
      this.#admitted.delete(socket);
    });
  }

  /**
   * Returns false, and drops the connection, if there is no room for it. Room is made by dropping
   * the oldest connection that `givesWay`, so that callers who only hold a place lock nobody out.
   */
  admit(socket: Socket, givesWay: () => boolean): boolean {
    const key = keyOf(socket);
    if (!this.#handshakes.has(key)) return false;
    if (this.#admitted.size >= this.#limits.connections && !this.#makeRoom()) {
      this.#drop(key, "connections");
    }
    const accepted = this.#endHandshake(key);
    if (accepted) this.#admitted.set(accepted, givesWay);
    return accepted !== undefined;
  }

  dropAll(): void {
    for (const key of this.#handshakes.keys()) this.#endHandshake(key)?.destroy();
    for (const socket of this.#admitted.keys()) socket.destroy();
  }

  #makeRoom(): boolean {
    const [socket] = this.#admitted.entries().find(([, givesWay]) => givesWay()) ?? [];
    if (!socket) return false;
    this.#refused("connections");
    this.#admitted.delete(socket.destroy());
    return true;
  }

  #drop(key: string, reason: Refusal): void {
    this.#refused(reason);
    this.#endHandshake(key)?.destroy();
  }

  #endHandshake(key: string): Socket | undefined {
    const handshake = this.#handshakes.get(key);
    clearTimeout(handshake?.deadline);
    this.#handshakes.delete(key);
    return handshake?.socket;
  }
}
