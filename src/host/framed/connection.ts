// One framed JSON connection, on stdio or a WebSocket. Its sessions end with it.
import { messageOf } from "../../contract/errors.js";
import { ProtocolError } from "../../protocol/errors.js";
import {
  Capability,
  type Operation,
  parseClientMessage,
} from "../../protocol/framed-client-messages.js";
import { decodeFrame } from "../../protocol/framing.js";
import { VERSIONS } from "../../seal/reference.js";
import { RecentIds } from "../recent-ids.js";
import { DEFAULT_OPEN_CALLS, parseStore, type Service } from "../service.js";
import { shakeHands } from "./handshake.js";
import { type FrameSink, Peer } from "./peer.js";
import { FramedSession, type Observing } from "./session.js";

export interface FramedOptions {
  client: string | undefined;
  /** For Codex 0.152 to 0.157, whose hello is the same as that of clients which refuse a duration. */
  sendDuration: boolean;
}

type Opening = Extract<Operation, { method: `${string}/open` }>;

const isOpening = (operation: Operation): operation is Opening =>
  operation.method.endsWith("/open");

/** Unless one of its capabilities was negotiated, each of these methods is unknown. */
const NEEDED_CAPABILITIES: Partial<Record<Operation["method"], readonly string[]>> = {
  "reference/open": VERSIONS,
  "reference/execute": VERSIONS,
  "code/execute": [Capability.code],
  "run/open": [Capability.runs],
  "run/ask": [Capability.runs],
};

export class FramedConnection {
  readonly #service: Service;
  readonly #options: FramedOptions;
  readonly #peer: Peer;
  readonly #sessions = new Map<string, FramedSession>();
  readonly #observing = new Map<string, Observing>();
  readonly #usedRequestIds = new RecentIds();
  readonly #usedSessionIds = new RecentIds();
  #state: "greeting" | "ready" | "closed" = "greeting";
  #granted = new Set<string>();

  constructor(service: Service, sink: FrameSink, options: FramedOptions) {
    this.#service = service;
    this.#options = options;
    this.#peer = new Peer(sink);
  }

  /** True also once a hello has been rejected. The transport should then hang up. */
  get isClosed(): boolean {
    return this.#state === "closed";
  }

  /** Throws a `ProtocolError` for input that must end the connection. */
  receive(frame: Buffer): void {
    if (this.#state === "closed") return;
    const message = parseClientMessage(decodeFrame(frame));
    if (this.#state === "greeting") {
      const { answer, granted } = shakeHands(message, this.#service, this.#options.client);
      this.#peer.send(answer);
      this.#state = granted ? "ready" : "closed";
      if (granted) this.#granted = granted;
      return;
    }
    switch (message.type) {
      case "delegate/response":
        return this.#peer.settle(message.id, message.result);
      case "operation/request":
        return this.#request(message.id, message.request);
      case "operation/cancel":
        return this.#observing.get(message.id)?.cancel();
      case "operation/yield":
        return this.#observing.get(message.id)?.yield();
      case "connection/hello":
        throw new ProtocolError("received a second code-mode client hello");
    }
  }

  close(): void {
    this.#state = "closed";
    this.#peer.hangUp();
    for (const session of this.#sessions.values()) void session.close();
    this.#sessions.clear();
  }

  #request(id: string, operation: Operation): void {
    if (this.#usedRequestIds.has(id) || this.#observing.has(id)) {
      throw new ProtocolError(`duplicate code-mode request ID RequestId(${id})`);
    }
    const needed = NEEDED_CAPABILITIES[operation.method];
    if (needed?.every((name) => !this.#granted.has(name))) {
      throw new ProtocolError("invalid field `request.method`");
    }
    const wantsReceipt = operation.method === "reference/execute" && operation.request.receipt;
    const hasExtras = "request" in operation && "extras" in operation.request;
    if (
      (wantsReceipt && !this.#granted.has(Capability.receipt)) ||
      (hasExtras && !this.#granted.has(Capability.runs))
    ) {
      throw new ProtocolError("unknown field in `request.request`");
    }
    this.#usedRequestIds.add(id);
    try {
      this.#perform(id, operation);
    } catch (error) {
      this.#peer.refuse("operation/response", id, messageOf(error));
    }
  }

  #perform(id: string, operation: Operation): void {
    const { sessionId } = operation;
    const reply = (type: "session/ready" | "session/closed"): void =>
      this.#peer.reply(id, { type, sessionId });
    if (isOpening(operation)) {
      this.#open(operation);
      return reply("session/ready");
    }
    const session = this.#sessions.get(sessionId);
    if (!session) throw new Error(`unknown code-mode session ${sessionId}`);
    switch (operation.method) {
      case "session/execute":
      case "reference/execute":
      case "code/execute":
        return session.execute(id, operation);
      case "session/wait":
        return session.wait(id, operation.request.cell_id, operation.request.yield_time_ms);
      case "session/terminate":
        return session.terminate(id, operation.cellId);
      case "run/ask":
        return session.ask(id, operation.json);
      case "session/shutdown":
        this.#sessions.delete(sessionId);
        this.#usedSessionIds.add(sessionId);
        void session.close().then(() => reply("session/closed"));
    }
  }

  #open(opening: Opening): void {
    const { sessionId } = opening;
    if (this.#sessions.has(sessionId)) {
      throw new Error(`code-mode session ID \`${sessionId}\` is already open`);
    }
    if (this.#usedSessionIds.has(sessionId)) {
      throw new Error(`code-mode session ID \`${sessionId}\` was reused`);
    }

    const isRaw = opening.method === "session/open";
    const { client } = this.#options;
    const hasMoreCapacity = this.#granted.has(Capability.delegateCapacity);
    const limits = hasMoreCapacity ? {} : { openToolCalls: DEFAULT_OPEN_CALLS };
    const session =
      opening.method === "reference/open"
        ? this.#service.openSession("reference", { client, store: parseStore(opening.storeJson) })
        : this.#service.openSession(isRaw ? "raw" : "unset", { client, limits });
    const context = {
      peer: this.#peer,
      sessionId,
      maxYieldMs: (isRaw ? opening.cellExecutionLimits?.maxYieldTimeMs : undefined) ?? undefined,
      sendsDuration: this.#options.sendDuration || this.#granted.has(Capability.yieldObservation),
      observing: this.#observing,
    };
    this.#sessions.set(sessionId, new FramedSession(session, context));
  }
}
