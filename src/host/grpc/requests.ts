// The checks that Codex's own host makes of a request's fields, in its words.
import type { ToolSpec } from "../../backend/backend.js";
import { messageOf } from "../../contract/errors.js";
import { type ToolDefinition, ToolKind } from "../../generated/code_mode_pb.js";
import { checkJson } from "../../plumbing/json.js";
import { GrpcError, Status } from "./call.js";

const MAX_ID_BYTES = 256;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export function invalid(message: string): GrpcError {
  return new GrpcError(Status.invalidArgument, message);
}

export function checkId(value: string, what: string): string {
  if (value === "") throw invalid(`code-mode ${what} must not be empty`);
  if (Buffer.byteLength(value) > MAX_ID_BYTES) {
    throw invalid(`code-mode ${what} exceeds ${MAX_ID_BYTES} bytes`);
  }
  return value;
}

export function checkUuid(value: string, what: string): string {
  if (!UUID.test(checkId(value, what))) throw invalid(`code-mode ${what} must be a UUID`);
  return value.toLowerCase();
}

export function checkJsonField(json: string | undefined, what: string): void {
  try {
    if (json !== undefined) checkJson(json);
  } catch (error) {
    throw invalid(`invalid ${what}: ${messageOf(error)}`);
  }
}

export function toToolSpec(definition: ToolDefinition): ToolSpec {
  const { name, toolName, description, kind, signature } = definition;
  checkId(name, "tool definition name");
  if (!toolName) throw invalid("tool definition is missing its tool name");
  checkId(toolName.name, "tool name");
  if (kind !== ToolKind.FUNCTION && kind !== ToolKind.FREEFORM) {
    throw invalid("tool definition has an invalid kind");
  }
  checkJsonField(definition.inputSchemaJson, "tool input schema");
  checkJsonField(definition.outputSchemaJson, "tool output schema");
  return {
    name,
    description,
    signature,
    kind: kind === ToolKind.FUNCTION ? "function" : "freeform",
    wireName: { name: toolName.name, namespace: toolName.namespace },
  };
}

export function optionalNumber(value: bigint | undefined): number | undefined {
  return value === undefined ? undefined : Number(value);
}
