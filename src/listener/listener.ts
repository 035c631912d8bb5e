// The host as a network service: its socket, its endpoints, and its orderly end.
import { once } from "node:events";
import { createServer as createTcpServer, type Server, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer as createTlsServer } from "node:tls";
import { messageOf } from "../contract/errors.js";
import type { NetworkCaller, PlainReply, PlainRequest } from "../host/caller.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { type Access, accessFor } from "./access.js";
import { type NetworkAddress, urlOf } from "./address.js";
import { Connections } from "./connections.js";
import { Quotas } from "./quotas.js";
import { Telemetry } from "./telemetry.js";

/** How long a host that is no longer ready still takes work, so that a balancer can notice. */
const NOTICE_MS = 2000;
/** Keep-alive probes find a client whose machine has gone, and so free its sessions. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };

type ServeSocket = (socket: Socket, caller: NetworkCaller) => void;

export class Listener {
  readonly #supervisor: Supervisor;
  readonly #access: Access;
  readonly #telemetry = new Telemetry();
  readonly #connections: Connections;
  readonly #quotas: Quotas;
  readonly #server: Server;
  #isDraining = false;

  static async start(supervisor: Supervisor, address: NetworkAddress) {
    const access = accessFor(address, supervisor.settings.host, supervisor.servesReferences);
    const serve =
      address.protocol === "ws"
        ? (await import("../host/framed/websocket.js")).webSocketServer(
            supervisor.settings.host.sendDuration,
          )
        : (await import("../host/grpc/server.js")).grpcSocketServer();
    const listener = new Listener(supervisor, access, serve);
    await once(listener.#server.listen(address.port, address.ip), "listening");
    const bound = listener.#server.address();
    const port = typeof bound === "object" && bound ? bound.port : address.port;
    const url = urlOf({ ...address, port, isSecure: access.tls !== undefined });
    listener.#server.on("error", (error) =>
      listener.log.error({ reason: error.message }, "the listener failed"),
    );
    listener.log.info({ url }, `codex-code-mode-host listening on ${url}`);
    return { listener, url };
  }

  private constructor(supervisor: Supervisor, access: Access, serve: ServeSocket) {
    const telemetry = this.#telemetry;
    this.#supervisor = supervisor;
    this.#access = access;
    this.#connections = new Connections(supervisor.settings.host, telemetry.refused);
    this.#quotas = new Quotas(supervisor, supervisor.settings.host);
    supervisor.observer.subscribe(telemetry.subscriber);
    const onSocket = (socket: Socket): void =>
      serve(
        socket.on("error", () => {}),
        this.#callerOn(socket),
      );
    this.#server = access.tls
      ? createTlsServer({ ...SOCKET_OPTIONS, ...access.tls }, onSocket).on(
          "tlsClientError",
          (error, socket) => {
            // A bad certificate is reported as a hang-up, and so is a handshake that was dropped here.
            const isHangUp = "code" in error && error.code === "ECONNRESET";
            if (!isHangUp || socket.authorizationError) telemetry.refused("tls");
          },
        )
      : createTcpServer(SOCKET_OPTIONS, onSocket);
    this.#server.prependListener("connection", (socket) => this.#connections.accept(socket));

    telemetry.gauge(
      "connections",
      "Connections past their handshake",
      () => this.#connections.count,
    );
    telemetry.gauge("sessions", "Open sessions", () => this.#quotas.open.sessions);
    telemetry.gauge(
      "cells",
      "Cells that are running or not yet collected",
      () => this.#quotas.open.cells,
    );
    telemetry.gauge("workers", "Worker processes", () => supervisor.workerCount);
  }

  get log() {
    return this.#telemetry.log;
  }

  /** Lets cells finish until `deadline` aborts, and cancels the rest. True if there were none. */
  async drain(deadline: AbortSignal): Promise<boolean> {
    this.#isDraining = true;
    this.log.info(this.#quotas.open, "draining");
    await sleep(NOTICE_MS, undefined, { signal: deadline }).catch(() => {});
    // No GOAWAY is sent. A gRPC client would make its sessions' further calls to another host.
    this.#quotas.refuseMore();
    const isClean = await this.#quotas.whenNone("cells", deadline);
    if (!isClean) {
      this.log.warn({ cells: this.#quotas.open.cells }, "cancelling the cells that are left");
    }
    await this.#supervisor.terminateAll();
    await this.#quotas.whenDelivered();
    await this.#supervisor.close();
    this.#server.close();
    this.#connections.dropAll();
    this.log.info("stopped");
    return isClean;
  }

  #callerOn(socket: Socket): NetworkCaller {
    const service = this.#quotas.serviceForConnection();
    let isAdmitted = false;
    return {
      service,
      admit: (authorization) =>
        this.#isAllowed(authorization) && (isAdmitted ||= this.#connections.admit(socket)),
      mayUseReferences: (authorization) =>
        service.servesReferences && this.#access.isTrusted(authorization),
      isAdmitted: () => isAdmitted,
      endpoint: (request) => this.#endpoint(request),
      failed: (error) => {
        if (isAdmitted) this.log.warn({ reason: messageOf(error) }, "dropped a connection");
      },
    };
  }

  #isAllowed(authorization: string | undefined): boolean {
    if (!this.#access.tls || this.#access.isTrusted(authorization)) return true;
    this.#telemetry.refused("credentials");
    return false;
  }

  #endpoint({ method, url, headers }: PlainRequest): Promise<PlainReply> | undefined {
    // A web page can reach loopback. Browsers send an Origin, and nothing that should be here does.
    if (headers.origin !== undefined) return Promise.resolve({ status: 403 });
    if (method !== "GET") return undefined;
    if (url === "/healthz") return Promise.resolve({ status: 200 });
    if (url === "/readyz") {
      return this.#isReady().then((isReady) => ({ status: isReady ? 200 : 503 }));
    }
    if (url !== "/metrics") return undefined;
    if (this.#isAllowed(headers.authorization)) return this.#telemetry.scrape();
    return Promise.resolve({ status: 401, headers: { "www-authenticate": "Bearer" } });
  }

  async #isReady(): Promise<boolean> {
    return !this.#isDraining && (await this.#supervisor.isHealthy()) && !this.#isDraining;
  }
}
