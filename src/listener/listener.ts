// The host as a network service: its socket, its endpoints, and its orderly end.
import { once } from "node:events";
import { createServer as createTcpServer, type Server, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer as createTlsServer } from "node:tls";
import { messageOf } from "../contract/errors.js";
import type { NetworkCaller, PlainReply, PlainRequest } from "../host/caller.js";
import { serviceOf } from "../host/run-session.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { type Access, accessFor } from "./access.js";
import { type NetworkAddress, urlOf } from "./address.js";
import { Connections } from "./connections.js";
import { Quotas } from "./quotas.js";
import { Readiness } from "./readiness.js";
import type { Telemetry } from "./telemetry.js";

/** How long a host that is no longer ready still takes work, so that a balancer can notice. */
const NOTICE_MS = 2000;
/** Keep-alive probes find a client whose machine has gone, and so free its sessions. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };

const ENDPOINTS = new Set(["/healthz", "/readyz", "/metrics"]);

type ServeSocket = (socket: Socket, caller: NetworkCaller) => void;

export class Listener {
  readonly #supervisor: Supervisor;
  readonly #access: Access;
  readonly #telemetry: Telemetry;
  readonly #connections: Connections;
  readonly #quotas: Quotas;
  readonly #server: Server;
  readonly #readiness: Readiness;

  static async start(supervisor: Supervisor, telemetry: Telemetry, address: NetworkAddress) {
    const access = accessFor(address, supervisor.settings);
    const serve =
      address.protocol === "ws"
        ? (await import("../host/framed/websocket.js")).webSocketServer(
            supervisor.settings.host.sendDuration,
          )
        : (await import("../host/grpc/server.js")).grpcSocketServer();
    const listener = new Listener(supervisor, telemetry, access, serve);
    await once(listener.#server.listen(address.port, address.ip), "listening");
    const bound = listener.#server.address();
    const port = typeof bound === "object" && bound ? bound.port : address.port;
    const url = urlOf({ ...address, port, isSecure: access.tls !== undefined });
    listener.#server.on("error", (error) =>
      listener.log.error({ reason: error.message }, "the listener failed"),
    );
    listener.log.info({ url }, `codex-code-mode-host listening on ${url}`);
    // A fault is logged at once, even if no balancer is asking yet.
    void listener.#readiness.check();
    return { listener, url };
  }

  private constructor(
    supervisor: Supervisor,
    telemetry: Telemetry,
    access: Access,
    serve: ServeSocket,
  ) {
    this.#telemetry = telemetry;
    this.#supervisor = supervisor;
    this.#access = access;
    this.#connections = new Connections(supervisor.settings.host, telemetry.refused);
    this.#quotas = new Quotas(serviceOf(supervisor), supervisor.settings.host);
    this.#readiness = new Readiness(() => supervisor.findFault(), telemetry.log);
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
    telemetry.gauge("workers", "Worker processes", () => supervisor.pool.workerCount);
  }

  get log() {
    return this.#telemetry.log;
  }

  /** Lets cells finish until `deadline` aborts, and cancels the rest. True if there were none. */
  async drain(deadline: AbortSignal): Promise<boolean> {
    this.#readiness.drain();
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
    const clientOf = this.#access.clientsOn(socket);
    let isAdmitted = false;
    let isAnonymous = true;
    const givesWay = (): boolean => isAnonymous && !service.holdsSession();
    return {
      service,
      readiness: this.#readiness,
      isAllowed: (authorization) => this.#isAllowed(authorization),
      admit: (authorization) => {
        if (!this.#checkCredentials(authorization)) return false;
        isAnonymous &&= clientOf(authorization) === undefined;
        return (isAdmitted ||= this.#connections.admit(socket, givesWay));
      },
      clientOf,
      isAdmitted: () => isAdmitted,
      endpoint: (request) => this.#endpoint(request),
      failed: (error) => {
        if (isAdmitted) this.log.warn({ reason: messageOf(error) }, "dropped a connection");
      },
    };
  }

  #isAllowed(authorization: string | undefined): boolean {
    return !this.#access.tls || this.#access.isTrusted(authorization);
  }

  #checkCredentials(authorization: string | undefined): boolean {
    if (this.#isAllowed(authorization)) return true;
    this.#telemetry.refused("credentials");
    return false;
  }

  #endpoint({ method, url = "", headers }: PlainRequest): Promise<PlainReply> | undefined {
    // A web page can reach loopback. Browsers send an Origin, and nothing that should be here does.
    if (headers.origin !== undefined) return Promise.resolve({ status: 403 });
    const path = URL.parse(url, "http://host")?.pathname ?? "";
    if (!ENDPOINTS.has(path)) return undefined;
    if (method === "GET") return this.#get(path, headers.authorization);
    if (method !== "HEAD") return Promise.resolve({ status: 405, headers: { allow: "GET, HEAD" } });
    return this.#get(path, headers.authorization).then(({ body: _body, ...head }) => head);
  }

  async #get(path: string, authorization: string | undefined): Promise<PlainReply> {
    if (path === "/healthz") return { status: 200 };
    if (path === "/readyz") return { status: (await this.#readiness.check()) ? 200 : 503 };
    if (this.#checkCredentials(authorization)) return this.#telemetry.scrape();
    return { status: 401, headers: { "www-authenticate": "Bearer" } };
  }
}
