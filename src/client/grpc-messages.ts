// Between the client's own types and gRPC's.
import { status } from "@grpc/grpc-js";
import type { ToolSpec } from "../backend/backend.js";
import { codeOfRefusal } from "../contract/refusals.js";
import { ToolKind } from "../generated/code_mode_pb.js";
import { Declined } from "./wire.js";

/** The statuses with which a host turns a request down. A broken connection gives none of them. */
const DECLINING = new Set<unknown>([
  status.INVALID_ARGUMENT,
  status.PERMISSION_DENIED,
  status.FAILED_PRECONDITION,
  status.UNIMPLEMENTED,
  status.UNAUTHENTICATED,
]);

function statusOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** The call's reply, or `undefined` from a host that lacks the method. */
export function ifImplemented<Reply>(call: Promise<Reply>): Promise<Reply | undefined> {
  return call.catch((error: unknown) => {
    if (statusOf(error) !== status.UNIMPLEMENTED) throw error;
    return undefined;
  });
}

export function asDeclined(error: unknown): unknown {
  const details = error instanceof Error && "details" in error ? String(error.details) : "";
  const code = statusOf(error);
  // grpc-js gives this status for a message too large to send or to take, and no code for which.
  const isFull =
    code === status.RESOURCE_EXHAUSTED &&
    (codeOfRefusal(details) === "limit_exceeded" || details.startsWith("Attempted to send"));
  return isFull || DECLINING.has(code) ? new Declined(details) : error;
}

export function toolDefinition({ name, wireName, description, signature, kind }: ToolSpec) {
  const wireKind = kind === "function" ? ToolKind.FUNCTION : ToolKind.FREEFORM;
  return { name, toolName: wireName, description, signature, kind: wireKind };
}
