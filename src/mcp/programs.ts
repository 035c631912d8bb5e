// The pinned programs that `sealrun mcp` serves, and one call of such a program.
import {
  type CallToolResult,
  type ContentBlock,
  fromJsonSchema,
} from "@modelcontextprotocol/server";
import { addFormats, AjvJsonSchemaValidator } from "@modelcontextprotocol/server/validators/ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import type { ProgramSettings } from "../config/settings.js";
import { exactJson } from "../plumbing/exact-numbers.js";
import { parseReference, type Reference } from "../seal/reference.js";
import type { OutputItem } from "../session/backend.js";
import type { AttestedResult } from "../session/session.js";

export interface Program {
  name: string;
  description: string;
  reference: Reference;
  inputSchema: ReturnType<typeof fromJsonSchema>;
}

/** Throws if the reference is malformed, or the schema would not check what it seems to. */
export function defineProgram(name: string, settings: ProgramSettings, reference: string): Program {
  // The SDK keeps its tools in a plain object, and would fail at the client's first message.
  if (name in Object.prototype) throw new Error("that name is reserved");
  // TOML has inf and nan, which a client would be shown as null.
  exactJson(settings.inputSchema, "its inputSchema");
  // The SDK's own validator ignores a misspelt keyword, and so lets any input through.
  const ajv = new Ajv2020({
    strictSchema: true,
    strictTypes: false,
    strictTuples: false,
    ownProperties: true,
  });
  // It makes the verdict a promise, which the SDK takes for a yes.
  ajv.removeKeyword("$async");
  addFormats(ajv);
  return {
    name,
    description: settings.description,
    reference: parseReference(reference),
    inputSchema: fromJsonSchema(settings.inputSchema, new AjvJsonSchemaValidator(ajv)),
  };
}

const BASE64_URL = /^data:([^;,]+)(?:;[^,]*)?;base64,([A-Za-z0-9+/]*={0,2})$/i;

/** MCP carries media only as base64. Any other `data:` URL goes as text. */
export function toBlock(item: OutputItem): ContentBlock {
  if (item.type === "text") return item;
  const [, mimeType, data] = BASE64_URL.exec(item.url) ?? [];
  if (!mimeType || !data || data.length % 4 !== 0) return { type: "text", text: item.url };
  return { type: item.type, mimeType, data };
}

/** Clients show a model either `content` or `structuredContent`, so each holds everything. */
export function toToolResult({ output, attestation }: AttestedResult): CallToolResult {
  return {
    content: [...output.map(toBlock), { type: "text", text: JSON.stringify({ attestation }) }],
    structuredContent: { output, attestation },
    isError: attestation.category !== "completed",
  };
}
