// One cell's events, each sent on the stream where a client expects it.
import { randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { CellDelegate, ToolCall } from "../../backend/backend.js";
import { messageOf } from "../../contract/errors.js";
import { ExecuteEventSchema, SessionEventSchema } from "../../generated/code_mode_pb.js";
import type { Call } from "./call.js";
import type { Invocations } from "./invocations.js";

interface Context {
  sessionId: string;
  executionId: string;
  toolCallId: string;
  execution: Call;
  events: Call;
  invocations: Invocations;
  onStarted(cellId: string): void;
  onClosed(cellId: string): void;
}

export class GrpcCell implements CellDelegate {
  id = "";
  readonly #context: Context;
  readonly #invocationIds = new WeakMap<ToolCall, string>();
  #sequence = 0n;

  constructor(context: Context) {
    this.#context = context;
  }

  started(cellId: string): void {
    const { execution, executionId } = this.#context;
    this.id = cellId;
    this.#context.onStarted(cellId);
    execution.send(ExecuteEventSchema, {
      event: { case: "started", value: { executionId, cellId } },
    });
  }

  callTool(call: ToolCall): void {
    const { invocations, sessionId, executionId } = this.#context;
    const sequence = this.#sequence + 1n;
    try {
      this.#invocationIds.set(
        call,
        invocations.dispatch(call, { sessionId, executionId, cellId: this.id, sequence }),
      );
      this.#sequence = sequence;
    } catch (error) {
      call.reject(messageOf(error));
    }
  }

  cancelTool(call: ToolCall): void {
    const invocationId = this.#invocationIds.get(call) ?? "";
    if (this.#context.invocations.withdraw(invocationId)) {
      this.#tell({ case: "toolCallCancelled", value: { invocationId } });
    }
  }

  notify(text: string): void {
    const { executionId, toolCallId: callId } = this.#context;
    const value = { notificationId: randomUUID(), executionId, cellId: this.id, callId, text };
    try {
      this.#tell({ case: "notification", value });
    } catch (error) {
      this.notify(`a notification was dropped: ${messageOf(error)}`);
    }
  }

  drained(): Promise<unknown> {
    const { events, invocations } = this.#context;
    return Promise.all([events.drained() ?? Promise.resolve(), ...invocations.drained()]);
  }

  closed(): void {
    const { executionId } = this.#context;
    this.#context.onClosed(this.id);
    this.#tell({
      case: "cellClosed",
      value: { executionId, cellId: this.id, finalToolCallSequence: this.#sequence },
    });
  }

  #tell(event: MessageInitShape<typeof SessionEventSchema>["event"]): void {
    this.#context.events.send(SessionEventSchema, { event });
  }
}
