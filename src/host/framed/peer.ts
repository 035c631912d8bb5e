// The host's half of a framed connection's traffic: replies, and requests to the client.
import { messageOf } from "../../contract/errors.js";
import type { ClientMessage } from "../../protocol/framed-client-messages.js";
import { encodeFrame } from "../../protocol/framing.js";

export type DelegateResult = Extract<ClientMessage, { type: "delegate/response" }>["result"];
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

  send(message: object): void {
    this.#write(JSON.stringify(message));
  }

  reply(type: ReplyType, id: string, value: object, ifTooLarge?: object): void {
    try {
      this.#write(
        `{"type":"${type}","id":${id},"result":${JSON.stringify({ status: "ok", value })}}`,
      );
    } catch (error) {
      if (ifTooLarge) this.reply(type, id, ifTooLarge);
      else this.refuse(type, id, `${TOO_LARGE[type]}: ${messageOf(error)}`);
    }
  }

  refuse(type: ReplyType, id: string, message: string): void {
    this.#write(
      `{"type":"${type}","id":${id},"result":${JSON.stringify({ status: "error", message })}}`,
    );
  }

  /** Returns the request's id. Throws if the request is too large for a frame. */
  delegate(
    sessionId: string,
    requestJson: string,
    onResult: (result: DelegateResult) => void,
  ): string {
    const id = String(this.#lastDelegateId + 1);
    const session = JSON.stringify(sessionId);
    this.#write(
      `{"type":"delegate/request","id":${id},"sessionId":${session},"request":${requestJson}}`,
    );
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
    if (this.#delegated.delete(id)) this.#write(`{"type":"delegate/cancel","id":${id}}`);
  }

  drained(): Promise<void> | undefined {
    return this.#sink?.drained();
  }

  /** Nothing is sent after this. */
  hangUp(): void {
    this.#sink = undefined;
  }

  #write(json: string): void {
    this.#sink?.write(encodeFrame(json));
  }
}
