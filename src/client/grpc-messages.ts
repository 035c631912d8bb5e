// Between the client's own types and gRPC's.
import { status } from "@grpc/grpc-js";
import {
  type ContentItem,
  type Outcome,
  ToolKind,
  type WaitResponse,
} from "../generated/code_mode_pb.js";
import { GRPC_DETAILS } from "../protocol/grpc-outcome.js";
import { parseEnvelope } from "../plumbing/json.js";
import { ProtocolError } from "../protocol/errors.js";
import { IMAGE_DETAILS, type OutputItem, type ToolSpec } from "../session/backend.js";
import { Declined, type WireOutcome } from "./wire.js";

/** The statuses with which a host turns a request down. A broken connection gives none of them. */
const DECLINING = new Set<unknown>([
  status.INVALID_ARGUMENT,
  status.PERMISSION_DENIED,
  status.FAILED_PRECONDITION,
  status.UNIMPLEMENTED,
  status.UNAUTHENTICATED,
]);

export function statusOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

export function asDeclined(error: unknown): unknown {
  const details = error instanceof Error && "details" in error ? String(error.details) : "";
  const code = statusOf(error);
  // grpc-js gives this status for a reply that it could not take, too.
  const isFull = code === status.RESOURCE_EXHAUSTED && /too many|^Attempted to send/.test(details);
  return isFull || DECLINING.has(code) ? new Declined(details) : error;
}

export function toolDefinition({ name, wireName, description, signature, kind }: ToolSpec) {
  const wireKind = kind === "function" ? ToolKind.FUNCTION : ToolKind.FREEFORM;
  return { name, toolName: wireName, description, signature, kind: wireKind };
}

function readItem({ item }: ContentItem): OutputItem {
  if (item.case === "text") return { type: "text", text: item.value.text };
  if (item.case === "audio") return { type: "audio", url: item.value.audioUrl };
  if (item.case !== "image") throw new ProtocolError("an output item of an unknown kind");
  const detail = IMAGE_DETAILS.find((name) => GRPC_DETAILS[name] === item.value.detail) ?? "high";
  return { type: "image", url: item.value.imageUrl, detail };
}

export function readOutcome({
  cellId,
  contentItems,
  state,
  attestationJson,
}: Outcome): WireOutcome {
  if (state.case === undefined) throw new ProtocolError("an outcome with no state");
  return {
    state: state.case,
    cellId,
    output: contentItems.map(readItem),
    error: state.case === "completed" ? state.value.errorText : undefined,
    attestation:
      attestationJson === undefined ? undefined : parseEnvelope(attestationJson, () => false),
  };
}

export function readWaitResponse({ cell }: WaitResponse): WireOutcome {
  if (cell.case === undefined) throw new ProtocolError("a response with no outcome");
  const outcome = readOutcome(cell.value);
  return cell.case === "liveCell" ? outcome : { ...outcome, state: "missing" };
}
