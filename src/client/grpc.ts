// Sessions over gRPC. A cell's events come on three streams, and any may overtake another.
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { ClientReadableStream } from "@grpc/grpc-js";
import { messageOf } from "../contract/errors.js";
import {
  CodeModeHost,
  type ExecuteEvent,
  type SessionEvent,
  type ToolCall,
} from "../generated/code_mode_pb.js";
import { ReferenceHost } from "../generated/reference_pb.js";
import { ReferenceVersions } from "../generated/reference_versions_pb.js";
import { CodeHost } from "../generated/run_code_pb.js";
import { RunHost } from "../generated/runs_pb.js";
import { ProtocolError } from "../protocol/errors.js";
import { readOutcome, readWaitResponse } from "../protocol/grpc-outcome.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import { versionOf } from "../seal/reference.js";
import type { GrpcChannel } from "./grpc-channel.js";
import { asDeclined, ifImplemented, toolDefinition } from "./grpc-messages.js";
import type { RemoteCell } from "./remote-cell.js";
import {
  CLOSE_MS,
  CONNECT_MS,
  type Connection,
  type SessionRequest,
  type WireSession,
} from "./wire.js";

const Rpc = CodeModeHost.method;
const MOST_PENDING_CALLS = 4096;

export async function connectGrpc(channel: GrpcChannel): Promise<Connection> {
  const options = { deadline: Date.now() + CONNECT_MS };
  const [listed, checked, signs, answers] = await Promise.all([
    ifImplemented(channel.call(ReferenceVersions.method.list, {}, options)),
    ifImplemented(channel.call(CodeHost.method.check, {}, options)),
    ifImplemented(channel.call(ReferenceHost.method.checkReceiptsV2, {}, options)),
    ifImplemented(channel.call(RunHost.method.check, {}, options)),
  ]).catch(async (error: unknown) => {
    await channel.close();
    throw error;
  });
  return {
    versions: listed?.versions ?? [],
    runsCode: checked !== undefined,
    givesReceipts: signs !== undefined,
    answersQuestions: answers !== undefined,
    get isLost() {
      return !channel.isConnected;
    },
    open: (request) => new GrpcSession(channel, request).open(),
    close: () => channel.close(),
  };
}

type Completion = MessageInitShape<typeof Rpc.completeToolCall.input>["outcome"];

interface Execution {
  cell: RemoteCell;
  callsSeen: bigint;
  /** Known once the host has closed the cell. */
  callsMade?: bigint;
}

class GrpcSession implements WireSession {
  readonly #channel: GrpcChannel;
  readonly #request: SessionRequest;
  readonly #streams = new Set<ClientReadableStream<unknown>>();
  readonly #opened = Promise.withResolvers<void>();
  readonly #executions = new Map<string, Execution>();
  readonly #openCalls = new Map<string, RemoteCell>();
  /** Cancellations that overtook their call, or crossed with its answer. */
  readonly #cancelled = new Set<string>();
  #sessionId = "";
  #lastId = 0;
  #isOver = false;

  constructor(channel: GrpcChannel, request: SessionRequest) {
    this.#channel = channel;
    this.#request = request;
  }

  async open(): Promise<this> {
    const { mode, storeJson } = this.#request;
    const channel = this.#channel;
    const events = {
      raw: () => channel.stream(Rpc.openSession, { maxPendingDelegateCalls: MOST_PENDING_CALLS }),
      reference: () => channel.stream(ReferenceHost.method.openSession, { storeJson }),
      unset: () => channel.stream(RunHost.method.openSession, {}),
    }[mode]();
    this.#follow(events, (event) => this.#hear(event), this.#lose);
    await this.#opened.promise;
    return this;
  }

  execute(cell: RemoteCell, yieldMs: number): Promise<WireOutcome> {
    const executionId = String(++this.#lastId);
    const request = {
      sessionId: this.#sessionId,
      executionId,
      toolCallId: "sealrun",
      enabledTools: cell.tools.map(toolDefinition),
      yieldTimeMs: BigInt(yieldMs),
    };
    const { kind, text, extras: extrasJson } = cell;
    const channel = this.#channel;
    const events = {
      raw: () => channel.stream(Rpc.execute, { ...request, source: text }),
      code: () => channel.stream(CodeHost.method.execute, { ...request, code: text, extrasJson }),
      reference: () =>
        channel.stream(ReferenceHost.method.execute, {
          ...request,
          referenceJson: text,
          receipt: cell.wantsReceipt,
          version: versionOf(text),
          extrasJson,
        }),
    }[kind]();
    this.#executions.set(executionId, { cell, callsSeen: 0n });
    void cell.closed.then(() => this.#forget(executionId));
    return new Promise((resolve, reject) => {
      const hear = ({ event }: ExecuteEvent): void => {
        if (event.case === "started") cell.start(event.value.cellId);
        else if (event.case === "outcome") resolve(readOutcome(event.value));
      };
      this.#follow(events, hear, (cause) =>
        reject(cell.id === undefined ? asDeclined(cause) : cause),
      );
    });
  }

  wait(cellId: string, yieldMs: number): Promise<WireOutcome> {
    const request = { sessionId: this.#sessionId, cellId, waitId: String(++this.#lastId) };
    return this.#channel
      .call(Rpc.wait, { ...request, yieldTimeMs: BigInt(yieldMs) })
      .then(readWaitResponse, (error: unknown) => Promise.reject(asDeclined(error)));
  }

  terminate(cellId: string): Promise<WireOutcome> {
    return this.#channel
      .call(Rpc.terminate, { sessionId: this.#sessionId, cellId })
      .then(readWaitResponse);
  }

  async ask(json: string): Promise<string> {
    return (await this.#channel.call(RunHost.method.ask, { sessionId: this.#sessionId, json }))
      .json;
  }

  async close(): Promise<void> {
    if (this.#isOver) return;
    this.#isOver = true;
    const options = { deadline: Date.now() + CLOSE_MS };
    await this.#channel
      .call(Rpc.closeSession, { sessionId: this.#sessionId }, options)
      .finally(() => this.#dropStreams());
  }

  /** `onEnd` hears of any end, and of a message that `onMessage` threw at. */
  #follow<Message>(
    stream: ClientReadableStream<Message>,
    onMessage: (message: Message) => void,
    onEnd: (cause: unknown) => void,
  ): void {
    this.#streams.add(stream);
    stream.on("status", () => this.#streams.delete(stream));
    stream.on("error", onEnd);
    stream.on("end", () => onEnd(new ProtocolError("the host ended a stream early")));
    stream.on("data", (message: Message) => {
      try {
        onMessage(message);
      } catch (error) {
        onEnd(error);
      }
    });
  }

  #hear({ event }: SessionEvent): void {
    if (event.case === "opened") {
      if (this.#sessionId !== "") throw new ProtocolError("a session opened twice");
      this.#sessionId = event.value.sessionId;
      const calls = this.#channel.stream(Rpc.subscribeToToolCalls, { sessionId: this.#sessionId });
      // Until its headers come, a call could find no subscription.
      calls.once("metadata", () => this.#opened.resolve());
      this.#follow(calls, (call) => this.#invoke(call), this.#lose);
    } else if (event.case === "notification") {
      this.#executions.get(event.value.executionId)?.cell.notify(event.value.text);
    } else if (event.case === "toolCallCancelled") {
      const { invocationId } = event.value;
      this.#openCalls.get(invocationId)?.cancel(invocationId);
      if (!this.#openCalls.delete(invocationId)) this.#cancelled.add(invocationId);
    } else if (event.case === "cellClosed") {
      const execution = this.#executions.get(event.value.executionId);
      if (!execution) return;
      execution.callsMade = event.value.finalToolCallSequence;
      if (execution.callsSeen >= execution.callsMade) execution.cell.close();
    }
  }

  #invoke({ executionId, invocationId, runtimeToolCallId, toolName, inputJson }: ToolCall): void {
    const execution = this.#executions.get(executionId);
    if (!execution) return;
    const { cell, callsMade } = execution;
    const complete = (outcome: Completion) => {
      this.#openCalls.delete(invocationId);
      return this.#channel.call(Rpc.completeToolCall, {
        sessionId: this.#sessionId,
        invocationId,
        outcome,
      });
    };
    const reject = (message: string): void =>
      void complete({ case: "failed", value: { message } }).catch(this.#lose);
    this.#openCalls.set(invocationId, cell);
    cell.invoke({
      key: invocationId,
      runtimeId: runtimeToolCallId,
      name: toolName?.name ?? "",
      namespace: toolName?.namespace,
      inputJson,
      resolve(outputJson, isMcpResult) {
        // A call whose result was refused is still open.
        complete({
          case: "succeeded",
          value: { outputJson, resultFormat: Number(isMcpResult) },
        }).catch((error: unknown) =>
          reject(`the tool's result cannot be sent: ${messageOf(error)}`),
        );
      },
      reject,
      abandon: (why) => void complete({ case: "abandoned", value: why }).catch(this.#lose),
    });
    if (this.#cancelled.delete(invocationId)) {
      this.#openCalls.delete(invocationId);
      cell.cancel(invocationId);
    }
    if (++execution.callsSeen === callsMade) cell.close();
  }

  #forget(executionId: string): void {
    this.#executions.delete(executionId);
    if (this.#executions.size > 0) return;
    this.#cancelled.clear();
    this.#openCalls.clear();
  }

  readonly #lose = (cause: unknown): void => {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#opened.reject(cause);
    this.#request.onLost(cause);
    this.#dropStreams();
  };

  #dropStreams(): void {
    for (const stream of this.#streams) stream.cancel();
  }
}
