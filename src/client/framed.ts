// Sessions over framed JSON.
import { ProtocolError } from "../protocol/errors.js";
import {
  Capability,
  type DelegateResult,
  type Operation,
} from "../protocol/framed-client-messages.js";
import type { DelegateRequest } from "../protocol/framed-host-messages.js";
import { readOutcome, readWaitReply } from "../protocol/framed-outcome.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import { SOURCE_VERSION, VERSIONS } from "../seal/reference.js";
import type { Dial } from "./frame-channels.js";
import { FramedLink, type LinkSession, type SessionMessage } from "./framed-link.js";
import type { RemoteCell } from "./remote-cell.js";
import type { Connection, SessionRequest, WireSession } from "./wire.js";

/** A tool's error message is cut here, so that it always fits a frame. */
const MAX_ERROR_LENGTH = 2 ** 20;

export async function connectFramed(dial: Dial, required = [SOURCE_VERSION]): Promise<Connection> {
  let link = new FramedLink();
  let greeting = await link.greet(dial, required);
  const offer = greeting.type === "connection/ready" ? greeting : greeting.reason;
  const negotiated = greeting.type === "connection/ready" ? greeting.capabilities : [];
  const versions = offer.referenceVersions.filter(
    (name) => negotiated.includes(name) || !VERSIONS.some((known) => known === name),
  );
  if (greeting.type === "connection/rejected") {
    // Raw sessions may still be served. Nothing but the hello has been sent.
    await link.close();
    link = new FramedLink();
    greeting = await link.greet(dial, []);
  }
  if (greeting.type === "connection/rejected") {
    await link.close();
    throw new Error(`the host rejected the handshake as ${greeting.reason.type}`);
  }
  let lastSessionId = 0;
  return {
    versions,
    runsCode: greeting.capabilities.includes(Capability.code),
    givesReceipts: greeting.capabilities.includes(Capability.receipt),
    answersQuestions: greeting.capabilities.includes(Capability.runs),
    get isLost() {
      return link.isLost;
    },
    open: (request) => new FramedSession(link, `session-${++lastSessionId}`, request).open(),
    close: () => link.close(),
  };
}

class FramedSession implements WireSession, LinkSession {
  readonly #link: FramedLink;
  readonly #id: string;
  readonly #request: SessionRequest;
  readonly #cells = new Map<string, RemoteCell>();

  constructor(link: FramedLink, id: string, request: SessionRequest) {
    this.#link = link;
    this.#id = id;
    this.#request = request;
  }

  async open(): Promise<this> {
    const { mode, storeJson } = this.#request;
    const sessionId = this.#id;
    const operations = {
      raw: { method: "session/open", sessionId },
      reference: { method: "reference/open", sessionId, storeJson },
      unset: { method: "run/open", sessionId },
    } as const;
    await this.#link.request(operations[mode]);
    this.#link.sessions.set(this.#id, this);
    return this;
  }

  async execute(cell: RemoteCell, yieldMs: number): Promise<WireOutcome> {
    const request = {
      tool_call_id: "sealrun",
      enabled_tools: cell.tools.map(({ name, wireName, description, kind }) => ({
        name,
        tool_name: wireName,
        description,
        kind,
      })),
      yield_time_ms: yieldMs,
    };
    const sessionId = this.#id;
    const { text, extras } = cell;
    const operations = {
      raw: { method: "session/execute", sessionId, request: { ...request, source: text } },
      code: { method: "code/execute", sessionId, request: { ...request, code: text, extras } },
      reference: {
        method: "reference/execute",
        sessionId,
        request: { ...request, reference: text, receipt: cell.wantsReceipt, extras },
      },
    } as const;
    const outcome = await this.#link.request(operations[cell.kind], (cellId) => {
      this.#cells.set(cellId, cell);
      cell.start(cellId);
    });
    if ("type" in outcome) throw new ProtocolError("a response of the wrong type");
    return readOutcome(outcome);
  }

  wait(cellId: string, yieldMs: number): Promise<WireOutcome> {
    const request = { cell_id: cellId, yield_time_ms: yieldMs };
    return this.#observe({ method: "session/wait", sessionId: this.#id, request });
  }

  terminate(cellId: string): Promise<WireOutcome> {
    return this.#observe({ method: "session/terminate", sessionId: this.#id, cellId });
  }

  async ask(json: string): Promise<string> {
    const reply = await this.#link.request({ method: "run/ask", sessionId: this.#id, json });
    if ("json" in reply) return reply.json;
    throw new ProtocolError("a response of the wrong type");
  }

  async close(): Promise<void> {
    if (!this.#link.sessions.delete(this.#id)) return;
    await this.#link.request({ method: "session/shutdown", sessionId: this.#id });
  }

  receive(message: SessionMessage): void {
    if (message.type === "delegate/request") return this.#delegate(message.id, message.request);
    this.#cell(message.cellId).close();
    this.#cells.delete(message.cellId);
  }

  cancel(delegateId: string): void {
    for (const cell of this.#cells.values()) cell.cancel(delegateId);
  }

  lose(cause: unknown): void {
    this.#request.onLost(cause);
  }

  async #observe(request: Operation): Promise<WireOutcome> {
    const reply = await this.#link.request(request);
    if (!("outcome" in reply)) throw new ProtocolError("a response of the wrong type");
    return readWaitReply(reply);
  }

  #cell(cellId: string): RemoteCell {
    const cell = this.#cells.get(cellId);
    if (!cell) throw new ProtocolError("a message about an unknown cell");
    return cell;
  }

  #delegate(id: string, request: DelegateRequest): void {
    const respond = (result: DelegateResult): void =>
      this.#link.send({ type: "delegate/response", id, result });
    if (request.type === "notification/send") {
      this.#cell(request.cellId).notify(request.text);
      return respond({ status: "ok", value: { type: "notification/delivered" } });
    }
    const { cell_id, runtime_tool_call_id, tool_name, input } = request.invocation;
    this.#cell(cell_id).invoke({
      key: id,
      runtimeId: runtime_tool_call_id,
      name: tool_name.name,
      namespace: tool_name.namespace ?? undefined,
      // This protocol writes a call with no argument as `null`.
      inputJson: input === "null" ? undefined : input,
      resolve: (result) => respond({ status: "ok", value: { type: "tool/result", result } }),
      abandon: (why) => respond({ status: "ok", value: { type: "tool/abandoned", why } }),
      reject: (text) =>
        respond({ status: "error", message: text.slice(0, MAX_ERROR_LENGTH).toWellFormed() }),
    });
  }
}
