// One framed JSON connection: its handshake, and the matching of replies to requests.
import { messageOf } from "../contract/errors.js";
import { ProtocolError } from "../protocol/errors.js";
import {
  Capability,
  type ClientMessage,
  encodeClientMessage,
  type Operation,
} from "../protocol/framed-client-messages.js";
import {
  type FramedOutcome,
  type HostMessage,
  parseHostMessage,
  type Reply,
} from "../protocol/framed-host-messages.js";
import { decodeFrame, encodeFrame } from "../protocol/framing.js";
import { PROGRAM_VERSION } from "../seal/program.js";
import type { Dial, FrameChannel, FrameListener } from "./frame-channels.js";
import { CONNECT_MS, Declined } from "./wire.js";

type Greeting = Extract<HostMessage, { type: `connection/${string}` }>;
export type SessionMessage = Extract<HostMessage, { sessionId: string }>;

export interface LinkSession {
  receive(message: SessionMessage): void;
  /** A cancellation names no session, so each is asked. */
  cancel(delegateId: string): void;
  lose(cause: unknown): void;
}

interface Pending extends PromiseWithResolvers<Reply | FramedOutcome> {
  /** Set for an execute, which is answered twice. */
  onStarted: ((cellId: string) => void) | undefined;
  hasStarted: boolean;
}

export class FramedLink implements FrameListener {
  readonly sessions = new Map<string, LinkSession>();
  readonly #pending = new Map<string, Pending>();
  #greeting: PromiseWithResolvers<Greeting> | undefined;
  #channel: FrameChannel | undefined;
  #closing: Promise<void> | undefined;
  #loss: { cause: unknown } | undefined;
  #lastId = 0;

  get isLost(): boolean {
    return this.#loss !== undefined;
  }

  async greet(dial: Dial, requiredCapabilities: string[]): Promise<Greeting> {
    this.#channel = await dial(this);
    const { promise } = (this.#greeting = Promise.withResolvers());
    const timer = setTimeout(() => this.lose(new Error("the host did not answer")), CONNECT_MS);
    try {
      if (this.#loss) throw this.#loss.cause;
      const optionalCapabilities = [
        Capability.referenceVersions,
        Capability.delegateCapacity,
        Capability.code,
        Capability.receipt,
        Capability.runs,
        PROGRAM_VERSION,
      ];
      this.send({
        type: "connection/hello",
        supportedVersions: [1],
        requiredCapabilities,
        optionalCapabilities,
      });
      return await promise;
    } catch (error) {
      await this.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Throws if the message is too long or too deep. */
  send(message: ClientMessage): void {
    if (!this.#loss) this.#channel?.send(encodeFrame(encodeClientMessage(message)));
  }

  /** `onStarted` is called at once, since the next frame may be about the cell. */
  request(
    request: Operation,
    onStarted?: (cellId: string) => void,
  ): Promise<Reply | FramedOutcome> {
    const id = String(++this.#lastId);
    try {
      if (this.#loss) throw this.#loss.cause;
      this.send({ type: "operation/request", id, request });
    } catch (error) {
      return Promise.reject(new Declined(messageOf(error)));
    }
    const pending: Pending = { ...Promise.withResolvers(), onStarted, hasStarted: false };
    this.#pending.set(id, pending);
    return pending.promise;
  }

  receive(frame: Buffer): void {
    if (this.#loss) return;
    try {
      this.#dispatch(parseHostMessage(decodeFrame(frame)));
    } catch (error) {
      this.lose(error);
    }
  }

  lose(cause: unknown): void {
    if (this.#loss) return;
    this.#loss = { cause };
    this.#greeting?.reject(cause);
    for (const session of this.sessions.values()) session.lose(cause);
    for (const { reject } of this.#pending.values()) reject(cause);
    this.sessions.clear();
    this.#pending.clear();
    this.#closing ??= this.#channel?.close();
  }

  async close(): Promise<void> {
    this.lose(new Error("the connection was closed"));
    await (this.#closing ??= this.#channel?.close());
  }

  #dispatch(message: HostMessage): void {
    switch (message.type) {
      case "delegate/request":
      case "cell/closed":
        return this.sessions.get(message.sessionId)?.receive(message);
      case "delegate/cancel":
        for (const session of this.sessions.values()) session.cancel(message.id);
        return;
      case "operation/response":
      case "execute/initialResponse":
        return this.#answer(message);
      case "connection/ready":
      case "connection/rejected":
        if (!this.#greeting) throw new ProtocolError("a second greeting");
        this.#greeting.resolve(message);
        this.#greeting = undefined;
    }
  }

  #answer({ type, id, result }: Extract<HostMessage, { result: unknown }>): void {
    const pending = this.#pending.get(id);
    if (pending?.hasStarted !== (type === "execute/initialResponse")) {
      throw new ProtocolError("a response that nothing asked for");
    }
    if (result.status === "error") {
      pending.reject(pending.hasStarted ? new Error(result.message) : new Declined(result.message));
    } else if (pending.onStarted && !pending.hasStarted) {
      if (!("cellId" in result.value)) throw new ProtocolError("a response of the wrong type");
      pending.hasStarted = true;
      return pending.onStarted(result.value.cellId);
    } else pending.resolve(result.value);
    this.#pending.delete(id);
  }
}
