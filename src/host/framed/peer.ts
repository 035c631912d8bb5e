// The host's half of a framed connection's traffic: replies, and requests to the client.
import { messageOf } from "../../contract/errors.js";
import type { DelegateResult } from "../../protocol/framed-client-messages.js";
import {
  type DelegateRequest,
  encodeHostMessage,
  type FramedOutcome,
  type OutgoingHostMessage,
  type Reply,
} from "../../protocol/framed-host-messages.js";
import { encodeFrame } from "../../protocol/framing.js";

export type ReplyType = "operation/response" | "execute/initialResponse";

/** A transport of frames: stdio or a WebSocket. */
export interface FrameSink {
  write(frame: Buffer): void;
  drained(): Promise<void> | undefined;
}

const TOO_LARGE: Record<ReplyType, string> = {
  "operation/response": "code-mode host response exceeds the IPC frame limit",
  "execute/initialResponse": "code-mode initial response exceeds the IPC frame limit",
};

export class Peer {
  readonly #delegated = new Map<string, (result: DelegateResult) => void>();
  #sink: FrameSink | undefined;
  #lastDelegateId = 0;

  constructor(sink: FrameSink) {
    this.#sink = sink;
  }

  send(message: OutgoingHostMessage): void {
    this.#sink?.write(encodeFrame(encodeHostMessage(message)));
  }

  reply(id: string, value: Reply | FramedOutcome, ifTooLarge?: Reply | FramedOutcome): void {
    const message: OutgoingHostMessage =
      "type" in value
        ? { type: "operation/response", id, result: { status: "ok", value } }
        : { type: "execute/initialResponse", id, result: { status: "ok", value } };
    try {
      this.send(message);
    } catch (error) {
      if (ifTooLarge) this.reply(id, ifTooLarge);
      else this.refuse(message.type, id, `${TOO_LARGE[message.type]}: ${messageOf(error)}`);
    }
  }

  refuse(type: ReplyType, id: string, message: string): void {
    this.send({ type, id, result: { status: "error", message } });
  }

  /** Returns the request's id. Throws if the request is too large for a frame. */
  delegate(
    sessionId: string,
    request: DelegateRequest,
    onResult: (result: DelegateResult) => void,
  ): string {
    const id = String(this.#lastDelegateId + 1);
    this.send({ type: "delegate/request", id, sessionId, request });
    this.#lastDelegateId++;
    this.#delegated.set(id, onResult);
    return id;
  }

  settle(id: string, result: DelegateResult): void {
    const onResult = this.#delegated.get(id);
    this.#delegated.delete(id);
    onResult?.(result);
  }

  cancel(id: string): void {
    if (this.#delegated.delete(id)) this.send({ type: "delegate/cancel", id });
  }

  drained(): Promise<void> | undefined {
    return this.#sink?.drained();
  }

  /** Nothing is sent after this. */
  hangUp(): void {
    this.#sink = undefined;
  }
}
