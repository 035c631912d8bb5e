// What a client sends over framed JSON. Every object is closed, as in Codex's own host.
import * as v from "valibot";
import { NO_ANSWERS } from "../backend/backend.js";
import { NONCE } from "../backend/receipt-request.js";
import { checkJson, type IsPayload, parseEnvelope } from "../plumbing/json.js";
import { ownSlice } from "../plumbing/strings.js";
import { ProtocolError } from "./errors.js";
import { MAX_ENVELOPE_VALUES } from "./framing.js";
import { wellFormedJson } from "./well-formed.js";

export const Capability = {
  resourceLimits: "session-cell-execution-resource-limits",
  yieldObservation: "yield-observation",
  delegateCapacity: "delegate-capacity-4096",
  /** Unversioned. A hello that offers it is answered with `referenceVersions`. */
  referenceVersions: "sealrun-reference-versions",
  code: "sealrun-code-v1",
  receipt: "sealrun-receipt-v2",
  runs: "sealrun-runs-v1",
} as const;

/** Ids stay text: they are 64-bit. So do tool inputs, results and schemas. */
export const isPayload: IsPayload = (key, depth) =>
  (depth === 1 && key === "id") ||
  (depth === 3 && (key === "result" || key === "input")) ||
  key === "input_schema" ||
  key === "output_schema";

export const Id = v.pipe(
  v.string(),
  v.check((text) => /^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)),
);
export const ToolName = v.strictObject({ name: v.string(), namespace: v.nullish(v.string()) });
export const ToolKind = v.picklist(["function", "freeform"]);

export function resultOf<Value extends v.GenericSchema>(value: Value) {
  return v.variant("status", [
    v.strictObject({ status: v.literal("ok"), value }),
    v.strictObject({ status: v.literal("error"), message: v.string() }),
  ]);
}

/** Ids are echoed in other messages, which must still fit a frame. */
const MAX_ID_LENGTH = 4096;
const Unsigned = v.pipe(v.number(), v.integer(), v.minValue(0));
const Identifier = v.pipe(v.string(), v.maxLength(MAX_ID_LENGTH), v.regex(/\S/));
const isDistinct = (list: unknown[]): boolean => new Set(list).size === list.length;

const Hello = v.strictObject({
  type: v.literal("connection/hello"),
  supportedVersions: v.pipe(
    v.array(v.pipe(Unsigned, v.minValue(1), v.maxValue(2 ** 32 - 1))),
    v.nonEmpty(),
    v.check((versions) => isDistinct(versions)),
  ),
  requiredCapabilities: v.array(Identifier),
  optionalCapabilities: v.array(Identifier),
});

const execution = {
  tool_call_id: v.pipe(v.string(), v.maxLength(MAX_ID_LENGTH)),
  enabled_tools: v.array(
    v.strictObject({
      name: v.string(),
      tool_name: ToolName,
      description: v.string(),
      kind: ToolKind,
      signature: v.nullish(v.string()),
      input_schema: v.optional(v.string()),
      output_schema: v.optional(v.string()),
    }),
  ),
  yield_time_ms: v.nullish(Unsigned),
};

function method<const Name extends string, Entries extends v.ObjectEntries>(
  name: Name,
  entries: Entries,
) {
  return v.strictObject({ method: v.literal(name), sessionId: Identifier, ...entries });
}

/** It is JSON text, so that a journal's name keeps a lone surrogate. */
const Extras = v.optional(v.string());

const Operation = v.variant("method", [
  method("session/execute", {
    request: v.strictObject({
      ...execution,
      source: v.string(),
      max_output_tokens: v.nullish(
        v.pipe(v.number(), v.integer(), v.minValue(-(2 ** 31)), v.maxValue(2 ** 31 - 1)),
      ),
    }),
  }),
  method("session/wait", {
    request: v.strictObject({ cell_id: v.string(), yield_time_ms: Unsigned }),
  }),
  method("session/terminate", { cellId: v.string() }),
  method("session/open", {
    cellExecutionLimits: v.nullish(
      v.strictObject({
        maxYieldTimeMs: v.nullish(Unsigned),
        maxHeapSizeBytes: v.nullish(Unsigned),
      }),
    ),
  }),
  method("session/shutdown", {}),
  method("reference/open", { storeJson: v.nullish(v.string()) }),
  // `source` is declared so that the request can be refused with an attestation.
  method("reference/execute", {
    request: v.strictObject({
      ...execution,
      reference: v.string(),
      source: v.optional(v.unknown()),
      extras: Extras,
      receipt: v.optional(
        v.strictObject({ nonce: v.optional(v.pipe(v.string(), v.regex(NONCE))) }),
      ),
    }),
  }),
  method("code/execute", {
    request: v.strictObject({ ...execution, code: v.string(), extras: Extras }),
  }),
  method("run/open", {}),
  method("run/ask", { json: v.string() }),
]);

const DelegateValue = v.variant("type", [
  v.strictObject({ type: v.literal("tool/result"), result: v.string() }),
  v.strictObject({ type: v.literal("tool/abandoned"), why: v.picklist(NO_ANSWERS) }),
  v.strictObject({ type: v.literal("notification/delivered") }),
]);

const ClientMessage = v.variant("type", [
  v.strictObject({ type: v.literal("delegate/response"), id: Id, result: resultOf(DelegateValue) }),
  v.strictObject({ type: v.literal("operation/request"), id: Id, request: Operation }),
  v.strictObject({ type: v.literal("operation/cancel"), id: Id }),
  v.strictObject({ type: v.literal("operation/yield"), id: Id }),
  Hello,
]);

export type Hello = v.InferOutput<typeof Hello>;
export type Operation = v.InferOutput<typeof Operation>;
export type ClientMessage = v.InferOutput<typeof ClientMessage>;
export type DelegateResult = Extract<ClientMessage, { type: "delegate/response" }>["result"];

/** Names the field at fault, and never its value. */
export function parseMessage<Message>(
  schema: v.GenericSchema<unknown, Message>,
  json: string,
  maxValues = Infinity,
): Message {
  const result = v.safeParse(schema, parseEnvelope(json, isPayload, maxValues), {
    abortEarly: true,
  });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const known = (issue.path ?? []).slice(0, issue.expected === "never" ? -1 : undefined);
  const field = known.map(({ key }) => String(key)).join(".") || "the message";
  if (issue.expected === "never") throw new ProtocolError(`unknown field in \`${field}\``);
  throw new ProtocolError(
    `${issue.received === "undefined" ? "missing" : "invalid"} field \`${field}\``,
  );
}

const RESULT_DEPTH = 3;
const RESULT_HEAD =
  /^\{"type":"delegate\/response","id":(0|[1-9]\d{0,17}),"result":\{"status":"ok","value":\{"type":"tool\/result","result":/;
const RESULT_TAIL = "}}}";

/** The commonest message, as Codex writes it. Any other text is left to the schema. */
function parseToolResult(json: string): ClientMessage | undefined {
  const [head, id] = RESULT_HEAD.exec(json) ?? [];
  if (head === undefined || id === undefined || !json.endsWith(RESULT_TAIL)) return undefined;
  const result = ownSlice(json, head.length, json.length - RESULT_TAIL.length);
  try {
    checkJson(result, RESULT_DEPTH);
  } catch {
    return undefined;
  }
  const value = { type: "tool/result", result: result.trim() } as const;
  return { type: "delegate/response", id, result: { status: "ok", value } };
}

export function parseClientMessage(json: string): ClientMessage {
  const message = parseToolResult(json) ?? parseMessage(ClientMessage, json, MAX_ENVELOPE_VALUES);
  const isHello = message.type === "connection/hello";
  if (isHello && !isDistinct([...message.requiredCapabilities, ...message.optionalCapabilities])) {
    throw new ProtocolError("duplicate capability");
  }
  return message;
}

/** A shorter result cannot be nested deeply enough to make a host drop the connection. */
const SHALLOW_LENGTH = 500;

/** Ids and a tool's result are JSON text already. Throws if the result is nested too deeply. */
export function encodeClientMessage(message: ClientMessage): string {
  if (!("id" in message)) return JSON.stringify(message);
  const head = `{"type":"${message.type}","id":${message.id}`;
  if ("request" in message) {
    return `${head},"request":${wellFormedJson(JSON.stringify(message.request))}}`;
  }
  if (!("result" in message)) return `${head}}`;
  const { result } = message;
  if (result.status === "error" || result.value.type !== "tool/result") {
    return `${head},"result":${JSON.stringify(result)}}`;
  }
  const json = result.value.result;
  if (json.length > SHALLOW_LENGTH) checkJson(json, RESULT_DEPTH);
  return `${head},"result":{"status":"ok","value":{"type":"tool/result","result":${json}}}}`;
}
