// A session's tool calls on their way to a subscriber, and their answers on the way back.
import { randomUUID } from "node:crypto";
import { NO_ANSWERS, type ToolCall } from "../../backend/backend.js";
import {
  type CompleteToolCallRequest,
  ToolCallSchema,
  ToolKind,
  type ToolName,
} from "../../generated/code_mode_pb.js";
import { MAX_MESSAGE_BYTES } from "../../protocol/framing.js";
import { type Call, GrpcError, Status } from "./call.js";
import { checkId, checkJsonField, checkUuid, invalid } from "./requests.js";

const MAX_SUBSCRIPTIONS = 128;
const MAX_FILTERS = 64;
const MCP_RESULT_FORMAT = 1;

export interface Origin {
  sessionId: string;
  executionId: string;
  cellId: string;
  sequence: bigint;
}

export class Invocations {
  readonly #subscriptions = new Map<Call, ToolName[]>();
  readonly #open = new Map<string, { call: ToolCall; subscription: Call }>();
  /** An id is this and a count, so a finished one is told from an unknown one without a list. */
  readonly #idPrefix = randomUUID().slice(0, 24);
  #issued = 0;

  subscribe(subscription: Call, filters: ToolName[]): void {
    if (filters.length > MAX_FILTERS) {
      throw invalid(`code-mode tool subscription exceeds ${MAX_FILTERS} filters`);
    }
    for (const { name } of filters) checkId(name, "tool name");
    if (this.#subscriptions.size >= MAX_SUBSCRIPTIONS) {
      throw new GrpcError(
        Status.resourceExhausted,
        "code-mode session has too many tool subscriptions",
      );
    }
    this.#subscriptions.set(subscription, filters);
    subscription.accept();
  }

  /** Returns whether the subscriber left a call unanswered. */
  unsubscribe(subscription: Call): boolean {
    this.#subscriptions.delete(subscription);
    return this.#open.values().some((open) => open.subscription === subscription);
  }

  /** Returns the invocation's id, or throws the text that the call should reject with. */
  dispatch(call: ToolCall, origin: Origin): string {
    const { wireName, kind } = call.tool;
    const isWanted = ({ name, namespace }: ToolName) =>
      name === wireName.name && namespace === wireName.namespace;
    const [subscription] =
      this.#subscriptions
        .entries()
        .find(([, filters]) => filters.length === 0 || filters.some(isWanted)) ?? [];
    if (!subscription) throw new Error("no code-mode tool subscription matches the requested tool");

    const invocationId = this.#idPrefix + (++this.#issued).toString(16).padStart(12, "0");
    try {
      subscription.send(ToolCallSchema, {
        ...origin,
        invocationId,
        runtimeToolCallId: `tool-${call.id}`,
        toolName: wireName,
        toolKind: kind === "function" ? ToolKind.FUNCTION : ToolKind.FREEFORM,
        inputJson: call.inputJson,
      });
    } catch (cause) {
      throw new Error(
        `code-mode tool invocation exceeds the ${MAX_MESSAGE_BYTES}-byte gRPC message limit`,
        { cause },
      );
    }
    this.#open.set(invocationId, { call, subscription });
    return invocationId;
  }

  /** Returns false if the call had been answered. */
  withdraw(invocationId: string): boolean {
    return this.#open.delete(invocationId);
  }

  complete({ invocationId, outcome }: CompleteToolCallRequest): void {
    const id = checkUuid(invocationId, "tool invocation ID");
    if (outcome.case === undefined) throw invalid("tool completion is missing its outcome");
    if (outcome.case === "succeeded") {
      checkJsonField(outcome.value.outputJson, "code-mode tool output JSON");
    }
    const why = NO_ANSWERS.find((each) => each === outcome.value);
    if (outcome.case === "abandoned" && !why) throw invalid("unknown reason to abandon a call");
    const wasIssued =
      id.startsWith(this.#idPrefix) && Number.parseInt(id.slice(24), 16) <= this.#issued;
    if (!wasIssued) throw new GrpcError(Status.notFound, `unknown code-mode tool invocation ${id}`);

    const call = this.#open.get(id)?.call;
    this.#open.delete(id);
    if (outcome.case === "failed") call?.reject(outcome.value.message);
    else if (outcome.case === "succeeded") {
      call?.resolve(outcome.value.outputJson, outcome.value.resultFormat === MCP_RESULT_FORMAT);
    } else if (why) call?.abandon(why);
  }

  drained(): Promise<void>[] {
    return [...this.#subscriptions.keys()].flatMap((subscription) => subscription.drained() ?? []);
  }

  close(): void {
    for (const subscription of this.#subscriptions.keys()) subscription.finish();
    this.#subscriptions.clear();
  }
}
