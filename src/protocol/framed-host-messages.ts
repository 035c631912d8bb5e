// What a host sends over framed JSON. Every object is closed, as in Codex's own client.
import * as v from "valibot";
import { IMAGE_DETAILS } from "../backend/backend.js";
import { Id, parseMessage, resultOf, ToolKind, ToolName } from "./framed-client-messages.js";

const ContentItem = v.variant("type", [
  v.strictObject({ type: v.literal("input_text"), text: v.string() }),
  v.strictObject({
    type: v.literal("input_image"),
    image_url: v.string(),
    detail: v.nullish(v.picklist(IMAGE_DETAILS), "high"),
  }),
  v.strictObject({ type: v.literal("input_audio"), audio_url: v.string() }),
]);

const observed = {
  cell_id: v.string(),
  content_items: v.array(ContentItem),
  code_mode_host_duration_ns: v.nullish(v.number()),
};
const ended = {
  ...observed,
  attestation: v.optional(v.unknown()),
  ending: v.optional(v.unknown()),
  receipt: v.optional(v.unknown()),
  salts: v.optional(v.unknown()),
};

const Outcome = v.union([
  v.strictObject({
    Result: v.strictObject({
      ...ended,
      error_text: v.nullish(v.string()),
      result_buffered_for_ns: v.nullish(v.number()),
    }),
  }),
  v.strictObject({ Yielded: v.strictObject(observed) }),
  v.strictObject({ Terminated: v.strictObject(ended) }),
]);

const Reply = v.variant("type", [
  v.strictObject({ type: v.literal("execution/started"), cellId: v.string() }),
  v.strictObject({
    type: v.literal("wait/completed"),
    outcome: v.union([
      v.strictObject({ LiveCell: Outcome }),
      v.strictObject({ MissingCell: Outcome }),
    ]),
  }),
  v.strictObject({ type: v.literal("run/answer"), json: v.string() }),
  v.strictObject({ type: v.literal("session/ready"), sessionId: v.string() }),
  v.strictObject({ type: v.literal("session/closed"), sessionId: v.string() }),
]);

const DelegateRequest = v.variant("type", [
  v.strictObject({
    type: v.literal("tool/invoke"),
    invocation: v.strictObject({
      cell_id: v.string(),
      runtime_tool_call_id: v.string(),
      tool_name: ToolName,
      tool_kind: ToolKind,
      input: v.optional(v.string()),
    }),
  }),
  v.strictObject({
    type: v.literal("notification/send"),
    callId: v.string(),
    cellId: v.string(),
    text: v.string(),
  }),
]);

const referenceVersions = v.optional(v.array(v.string()), []);

const HostMessage = v.variant("type", [
  v.strictObject({
    type: v.literal("delegate/request"),
    id: Id,
    sessionId: v.string(),
    request: DelegateRequest,
  }),
  v.strictObject({ type: v.literal("operation/response"), id: Id, result: resultOf(Reply) }),
  v.strictObject({ type: v.literal("execute/initialResponse"), id: Id, result: resultOf(Outcome) }),
  v.strictObject({ type: v.literal("cell/closed"), sessionId: v.string(), cellId: v.string() }),
  v.strictObject({ type: v.literal("delegate/cancel"), id: Id }),
  v.strictObject({
    type: v.literal("connection/ready"),
    selectedVersion: v.literal(1),
    capabilities: v.array(v.string()),
    referenceVersions,
  }),
  // Its other fields differ with the reason, and the connection is over in any case.
  v.strictObject({
    type: v.literal("connection/rejected"),
    reason: v.object({ type: v.string(), referenceVersions }),
  }),
]);

export type FramedOutcome = v.InferOutput<typeof Outcome>;
export type Reply = v.InferOutput<typeof Reply>;
export type DelegateRequest = v.InferOutput<typeof DelegateRequest>;
export type HostMessage = v.InferOutput<typeof HostMessage>;
export type OutgoingHostMessage = v.InferInput<typeof HostMessage>;

export function parseHostMessage(json: string): HostMessage {
  return parseMessage(HostMessage, json);
}

/** Ids and payloads are JSON text already, and go in as they are. */
export function encodeHostMessage(message: OutgoingHostMessage): string {
  if (!("id" in message)) return JSON.stringify(message);
  const head = `{"type":"${message.type}","id":${message.id}`;
  if (message.type === "delegate/cancel") return `${head}}`;
  if ("result" in message) return `${head},"result":${JSON.stringify(message.result)}}`;
  const session = JSON.stringify(message.sessionId);
  return `${head},"sessionId":${session},"request":${encodeDelegateRequest(message.request)}}`;
}

function encodeDelegateRequest(request: DelegateRequest): string {
  if (request.type !== "tool/invoke") return JSON.stringify(request);
  // This protocol writes a call with no argument as `null`.
  const { input = "null", ...call } = request.invocation;
  const members = JSON.stringify(call).slice(1, -1);
  return `{"type":"tool/invoke","invocation":{${members},"input":${input}}}`;
}
