// The operations of one session on a framed connection.
import type { Outcome, ToolSpec } from "../../backend/backend.js";
import { messageOf } from "../../contract/errors.js";
import type { Operation } from "../../protocol/framed-client-messages.js";
import { toFramedOutcome, toWaitReply } from "../../protocol/framed-outcome.js";
import { parseExtras } from "../../protocol/questions.js";
import { toWireOutcome } from "../../protocol/wire-outcome.js";
import {
  type HostSession,
  startStopwatch,
  withoutOutput,
  wrongModeError,
  yieldTimeMs,
} from "../service.js";
import { FramedCell } from "./framed-cell.js";
import type { Peer, ReplyType } from "./peer.js";

type Execution = Extract<Operation, { method: `${string}/execute` }>;

/** An execute or wait that has no outcome yet. */
export interface Observing {
  yield(): void;
  cancel(): void;
}

export interface SessionContext {
  peer: Peer;
  sessionId: string;
  maxYieldMs: number | undefined;
  sendsDuration: boolean;
  /** By request id, for the whole connection. */
  observing: Map<string, Observing>;
}

export class FramedSession {
  readonly #session: HostSession;
  readonly #context: SessionContext;
  readonly #cells = new Map<string, FramedCell>();

  constructor(session: HostSession, context: SessionContext) {
    this.#session = session;
    this.#context = context;
  }

  execute(id: string, operation: Execution): void {
    const { peer, sessionId, maxYieldMs, observing } = this.#context;
    const { request } = operation;
    if ((operation.method === "reference/execute" ? "reference" : "raw") !== this.#session.mode) {
      throw wrongModeError(this.#session);
    }
    const cells = this.#cells;
    const isCode = operation.method === "code/execute";
    const cell = new FramedCell({
      peer,
      sessionId,
      cells,
      isCode,
      requestId: id,
      toolCallId: request.tool_call_id,
    });
    const yieldMs = yieldTimeMs(request.yield_time_ms ?? undefined, maxYieldMs);
    const tools = request.enabled_tools.map(toToolSpec);
    const code = isCode ? {} : undefined;
    const wantsReceipt = "receipt" in request ? request.receipt : undefined;
    const extras = parseExtras("extras" in request ? request.extras : undefined);
    const outcome = this.#session.execute(
      { ...extras, text: textOf(operation), code, tools, yieldMs, wantsReceipt },
      cell,
    );
    observing.set(id, { yield: () => this.#session.yield(cell.id), cancel: () => {} });
    this.#relay("execute/initialResponse", id, cell.id, outcome);
  }

  wait(id: string, cellId: string, requestedMs: number): void {
    const yieldMs = yieldTimeMs(requestedMs, this.#context.maxYieldMs);
    const outcome = this.#session.wait(cellId, { yieldMs });
    this.#context.observing.set(id, {
      yield: () => this.#session.yield(cellId),
      cancel: () => this.#session.abandon(cellId, new Error("code-mode request cancelled")),
    });
    this.#relay("operation/response", id, cellId, outcome);
  }

  terminate(id: string, cellId: string): void {
    const cell = this.#cells.get(cellId);
    cell?.cancelNotifications();
    const outcome = cell?.heldResult
      ? Promise.resolve(cell.heldResult)
      : this.#session.terminate(cellId);
    this.#relay("operation/response", id, cellId, outcome);
  }

  ask(id: string, question: string): void {
    const { peer } = this.#context;
    void this.#session.ask?.(question).then((json) => peer.reply(id, { type: "run/answer", json }));
  }

  /** Resolves when the client has been told that each cell is closed. */
  async close(): Promise<void> {
    const cells = [...this.#cells.values()];
    for (const cell of cells) cell.cancelNotifications();
    await this.#session.close();
    await Promise.all(cells.map((cell) => cell.whenClosed));
  }

  #relay(type: ReplyType, id: string, cellId: string, pending: Promise<Outcome>): void {
    const { peer, sendsDuration, observing } = this.#context;
    const elapsedNs = startStopwatch();
    const encode = type === "execute/initialResponse" ? toFramedOutcome : toWaitReply;
    const cell = this.#cells.get(cellId);
    const isCode = cell?.isCode ?? false;
    const toValue = (outcome: Outcome) =>
      encode(toWireOutcome(outcome, isCode), sendsDuration ? elapsedNs() : undefined);
    const send = (outcome: Outcome): void => {
      observing.delete(id);
      const smaller = withoutOutput(outcome, isCode);
      peer.reply(id, toValue(outcome), smaller && toValue(smaller));
    };
    const fail = (error: unknown): void => {
      observing.delete(id);
      peer.refuse(type, id, messageOf(error));
    };
    if (cell) cell.relay(pending, send, fail);
    else pending.then(send, fail);
  }
}

function textOf({ method, request }: Execution): string {
  if (method === "code/execute") return request.code;
  // Empty text is a malformed reference, so a mixed request is refused and attested like any other.
  if (method === "reference/execute") return "source" in request ? "" : request.reference;
  if ((request.max_output_tokens ?? 0) >= 0) return request.source;
  throw new Error(
    "invalid code-mode execute request: out of range integral type conversion attempted",
  );
}

function toToolSpec(tool: Execution["request"]["enabled_tools"][number]): ToolSpec {
  const { name, description, kind, tool_name: wireName, signature } = tool;
  return {
    name,
    description,
    kind,
    signature: signature ?? undefined,
    wireName: { name: wireName.name, namespace: wireName.namespace ?? undefined },
  };
}
