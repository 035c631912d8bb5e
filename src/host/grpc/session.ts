// One gRPC session. It lasts as long as its OpenSession stream.
import { randomUUID } from "node:crypto";
import type { Mode, ReceiptRequest } from "../../backend/backend.js";
import * as pb from "../../generated/code_mode_pb.js";
import { AnswerSchema } from "../../generated/runs_pb.js";
import { startTimer } from "../../plumbing/timer.js";
import { toGrpcOutcome } from "../../protocol/grpc-outcome.js";
import { parseExtras } from "../../protocol/questions.js";
import { type HostSession, startStopwatch, wrongModeError, yieldTimeMs } from "../service.js";
import { answer, answerWait } from "./answer.js";
import { type Call, GrpcError, Status } from "./call.js";
import { Catalog } from "./catalog.js";
import { GrpcCell } from "./grpc-cell.js";
import { Invocations } from "./invocations.js";
import { Observations } from "./observations.js";
import { checkId, invalid, optionalNumber, toToolSpec } from "./requests.js";

type Execution = Pick<
  pb.ExecuteRequest,
  "executionId" | "toolCallId" | "enabledTools" | "yieldTimeMs" | "catalogRevision"
> & { receipt?: ReceiptRequest | undefined; extrasJson?: string | undefined };

interface Options {
  client: string | undefined;
  maxYieldMs?: number | undefined;
  heartbeatIntervalS: number;
  onClosed(id: string): void;
}

const waitCancelled = () => new GrpcError(Status.cancelled, "code-mode wait was cancelled");

export class GrpcSession {
  readonly id = randomUUID();
  readonly invocations = new Invocations();
  readonly #session: HostSession;
  readonly #events: Call;
  readonly #options: Options;
  readonly #catalog = new Catalog();
  readonly #executions = new Observations("execution ID");
  readonly #waits = new Observations("wait ID");
  /** The open cells that run a model's text, by id. */
  readonly #codeCells = new Set<string>();
  readonly #heartbeats = new Map<Call, () => void>();

  constructor(session: HostSession, events: Call, options: Options) {
    this.#session = session;
    this.#events = events;
    this.#options = options;
    events.onAbandoned = () => this.close();
    const value = {
      sessionId: this.id,
      supportsCatalogRevision: true,
      supportsToolCatalogSignature: true,
    };
    events.send(pb.SessionEventSchema, { event: { case: "opened", value } });
    this.#beat(events, options.heartbeatIntervalS, () =>
      events.send(pb.SessionEventSchema, { event: { case: "heartbeat", value: {} } }),
    );
  }

  /** A session that was opened with a credential answers to no other. */
  isOpenTo(call: Call): boolean {
    const { client } = this.#options;
    return client === undefined || client === call.client;
  }

  ask(call: Call, question: string): void {
    const answering = this.#session.ask?.(question);
    if (!answering) throw new GrpcError(Status.unimplemented);
    void answering
      .then((json) => {
        call.send(AnswerSchema, { json });
        call.finish();
      })
      .catch((error: unknown) => call.fail(error));
  }

  subscribe(call: Call, request: pb.SubscribeRequest): void {
    this.invocations.subscribe(call, request.toolNames);
    this.#beat(call, request.heartbeatIntervalS, () =>
      call.send(pb.ToolCallSchema, { sessionId: this.id, heartbeat: {} }),
    );
    call.onAbandoned = () => {
      this.#heartbeats.get(call)?.();
      this.#heartbeats.delete(call);
      // Nobody can say whether that tool ran, so the session cannot go on.
      if (this.invocations.unsubscribe(call)) this.close();
    };
  }

  execute(call: Call, request: Execution, kind: Mode | "code", text: string): void {
    const isCode = kind === "code";
    if ((isCode ? "raw" : kind) !== this.#session.mode) throw wrongModeError(this.#session);
    const elapsedNs = startStopwatch();
    const { executionId } = request;
    checkId(executionId, "execution ID");
    const toolCallId = checkId(request.toolCallId, "tool call ID");
    const yieldMs = this.#yieldMs(this.#executions.claim(executionId), request.yieldTimeMs);
    const tools = this.#catalog.resolve(
      request.catalogRevision,
      request.enabledTools.map(toToolSpec),
    );
    const { id: sessionId, invocations } = this;
    const cell = new GrpcCell({
      sessionId,
      executionId,
      toolCallId,
      invocations,
      execution: call,
      events: this.#events,
      onStarted: (cellId) => isCode && this.#codeCells.add(cellId),
      onClosed: (cellId) => this.#codeCells.delete(cellId),
    });

    const code = isCode ? {} : undefined;
    const pending = this.#session.execute(
      {
        ...parseExtras(request.extrasJson),
        text,
        code,
        tools,
        yieldMs,
        wantsReceipt: request.receipt,
      },
      cell,
    );
    this.#executions.active.set(executionId, { call, cellId: cell.id });
    call.onAbandoned = () => void this.#session.terminate(cell.id);
    void answer(call, isCode, pending, (outcome) => {
      this.#executions.active.delete(executionId);
      const value = toGrpcOutcome(outcome, elapsedNs());
      call.send(pb.ExecuteEventSchema, { event: { case: "outcome", value } });
    });
  }

  wait(call: Call, { cellId, waitId, yieldTimeMs: requestedMs }: pb.WaitRequest): void {
    checkId(cellId, "cell ID");
    const early = this.#waits.claim(waitId);
    if (early.isCancelled) throw waitCancelled();
    const isCode = this.#codeCells.has(cellId);
    const pending = this.#session.wait(cellId, { yieldMs: this.#yieldMs(early, requestedMs) });
    this.#waits.active.set(waitId, { call, cellId });
    call.onAbandoned = () => this.cancelWait(waitId);
    answerWait(
      call,
      isCode,
      pending.finally(() => this.#waits.active.delete(waitId)),
    );
  }

  cancelWait(waitId: string): void {
    const cellId = this.#waits.ask("cancel", waitId);
    if (cellId !== undefined) this.#session.abandon(cellId, waitCancelled());
  }

  terminate(call: Call, cellId: string): void {
    const isCode = this.#codeCells.has(cellId);
    answerWait(call, isCode, this.#session.terminate(checkId(cellId, "cell ID")));
  }

  yield({ observation }: pb.YieldObservationRequest): void {
    if (observation.case === undefined) throw invalid("missing code-mode observation ID");
    const observations = observation.case === "waitId" ? this.#waits : this.#executions;
    const cellId = observations.ask("yield", observation.value);
    if (cellId !== undefined) this.#session.yield(cellId);
  }

  /** The streams end first, so that the client hears nothing of the cells' ends. */
  close(): void {
    this.#options.onClosed(this.id);
    for (const stop of this.#heartbeats.values()) stop();
    for (const { call } of this.#waits.active.values()) call.fail(waitCancelled());
    for (const { call } of this.#executions.active.values()) call.finish();
    this.invocations.close();
    this.#events.finish();
    void this.#session.close();
  }

  #yieldMs(early: { shouldYield: boolean }, requestedMs: bigint | undefined): number {
    return early.shouldYield
      ? 0
      : yieldTimeMs(optionalNumber(requestedMs), this.#options.maxYieldMs);
  }

  #beat(call: Call, intervalS: number, send: () => void): void {
    if (intervalS === 0) return;
    const stop = startTimer(intervalS * 1000, () => {
      if (!call.drained()) send();
      this.#beat(call, intervalS, send);
    });
    this.#heartbeats.set(call, stop);
  }
}
