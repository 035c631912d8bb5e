// One cell's messages, in the order that Codex demands: `execution/started` first, a result only
// once every notification is answered, and `cell/closed` after every reply about the cell.
import type { CellDelegate, Outcome, ToolCall } from "../../backend/backend.js";
import { messageOf } from "../../contract/errors.js";
import type { Peer } from "./peer.js";

/** A result no longer counts against any limit, so it is not held for a client that never answers. */
const MAX_HOLD_MS = 10_000;

export interface CellContext {
  peer: Peer;
  sessionId: string;
  requestId: string;
  toolCallId: string;
  isCode: boolean;
  /** The cells of the session that the client has not yet seen closed. */
  cells: Map<string, FramedCell>;
}

export class FramedCell implements CellDelegate {
  id = "";
  /** A result that the runtime has handed over, and the client has not yet been sent. */
  heldResult: Outcome | undefined;
  readonly #context: CellContext;
  readonly #calls = new Map<ToolCall, string>();
  readonly #notifications = new Set<string>();
  readonly #closing = Promise.withResolvers<void>();
  #allAnswered: PromiseWithResolvers<void> | undefined;
  #replies = Promise.resolve();

  constructor(context: CellContext) {
    this.#context = context;
  }

  get isCode(): boolean {
    return this.#context.isCode;
  }

  /** Resolves when `cell/closed` has been sent. */
  get whenClosed(): Promise<void> {
    return this.#closing.promise;
  }

  started(cellId: string): void {
    const { peer, requestId, cells } = this.#context;
    this.id = cellId;
    cells.set(cellId, this);
    peer.reply(requestId, { type: "execution/started", cellId });
  }

  callTool(call: ToolCall): void {
    const { peer, sessionId } = this.#context;
    const { wireName, kind } = call.tool;
    const invocation = {
      cell_id: this.id,
      runtime_tool_call_id: `tool-${call.id}`,
      tool_name: { name: wireName.name, namespace: wireName.namespace ?? null },
      tool_kind: kind,
      input: call.inputJson,
    };
    try {
      const id = peer.delegate(sessionId, { type: "tool/invoke", invocation }, (result) => {
        this.#calls.delete(call);
        if (result.status === "error") call.reject(result.message);
        else if (result.value.type === "tool/result") call.resolve(result.value.result);
        else if (result.value.type === "tool/abandoned") call.abandon(result.value.why);
        else call.reject("code-mode client returned an invalid tool result");
      });
      this.#calls.set(call, id);
    } catch (error) {
      call.reject(messageOf(error));
    }
  }

  cancelTool(call: ToolCall): void {
    this.#context.peer.cancel(this.#calls.get(call) ?? "");
  }

  notify(text: string): void {
    const { peer, sessionId, toolCallId: callId } = this.#context;
    try {
      const request = { type: "notification/send", callId, cellId: this.id, text } as const;
      const id = peer.delegate(sessionId, request, () => {
        this.#notifications.delete(id);
        if (this.#notifications.size === 0) this.#allAnswered?.resolve();
      });
      if (this.#notifications.size === 0) this.#allAnswered = Promise.withResolvers();
      this.#notifications.add(id);
    } catch (error) {
      this.notify(`a notification was dropped: ${messageOf(error)}`);
    }
  }

  drained(): Promise<void> | undefined {
    return this.#context.peer.drained();
  }

  /** Stops holding a result back for notifications that the client has not answered. */
  cancelNotifications(): void {
    for (const id of this.#notifications) this.#context.peer.cancel(id);
    this.#notifications.clear();
    this.#allAnswered?.resolve();
  }

  /** Sends an observation's outcome when its turn comes. */
  relay(
    pending: Promise<Outcome>,
    send: (outcome: Outcome) => void,
    fail: (error: unknown) => void,
  ): void {
    const sent = pending.then(async (outcome) => {
      if (outcome.state === "ended" && outcome.category === "cancelled") this.cancelNotifications();
      if (outcome.state === "ended" && this.#notifications.size > 0) {
        this.heldResult = outcome;
        const timer = setTimeout(() => this.cancelNotifications(), MAX_HOLD_MS);
        await this.#allAnswered?.promise;
        clearTimeout(timer);
      }
      send(outcome);
    }, fail);
    this.#replies = this.#replies.then(() => sent);
  }

  closed(): void {
    void this.#close();
  }

  async #close(): Promise<void> {
    // The operation that collected the cell has yet to return, and to hand over its outcome.
    await Promise.resolve();
    await this.#replies;
    const { peer, sessionId, cells } = this.#context;
    cells.delete(this.id);
    peer.send({ type: "cell/closed", sessionId, cellId: this.id });
    this.#closing.resolve();
  }
}
