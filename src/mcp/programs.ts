// The pinned programs that `sealrun mcp` serves, and one call of such a program.
import {
  type CallToolResult,
  type ContentBlock,
  fromJsonSchema,
  type jsonSchemaValidator,
} from "@modelcontextprotocol/server";
import { addFormats, AjvJsonSchemaValidator } from "@modelcontextprotocol/server/validators/ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as v from "valibot";
import { ProgramName, type ProgramSettings } from "../config/settings.js";
import { describeIssue } from "../plumbing/schema.js";
import { NO_INPUT } from "../runtime/program-tool.js";
import { isProgram, parseReference, type Reference } from "../seal/reference.js";
import type { OutputItem } from "../session/backend.js";
import type { AttestedResult } from "../session/session.js";
import { encodeValue } from "../session/values.js";

export interface ServedProgram {
  name: string;
  description: string;
  reference: Reference;
  inputSchema: ReturnType<typeof fromJsonSchema>;
}

type Naming = Partial<ProgramSettings> & { name?: string };

/** The runtime checks a program's input, in a place where its schema cannot stall the server. */
const LEAVE_TO_RUNTIME: jsonSchemaValidator = {
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- nothing relies on the type
  getValidator: () => (input) => ({ valid: true, data: input as never, errorMessage: undefined }),
};

/** Throws if the reference is malformed, or the schema would not check what it seems to. */
export function defineProgram(text: string, settings: Naming): ServedProgram {
  const reference = parseReference(text);
  const own = isProgram(reference) ? reference : undefined;
  const { name = own?.name, description = own && (own.description ?? ""), inputSchema } = settings;
  if (name === undefined) throw new Error("a source reference needs a [programs.NAME] table");
  if (description === undefined) throw new Error('a source reference needs a "description"');
  const named = v.safeParse(ProgramName, name);
  if (!named.success) {
    throw new Error(
      `its name ${describeIssue(named.issues)}; a [programs.NAME] table can rename it`,
    );
  }
  // The SDK keeps its tools in a plain object, and would fail at the client's first message.
  if (name in Object.prototype) throw new Error("that name is reserved");
  if (own && inputSchema) throw new Error('a program takes no "inputSchema": set its own "input"');
  if (own?.input && own.input.type !== "object") {
    throw new Error('MCP needs its "input" to have "type": "object"');
  }
  return {
    name,
    description,
    reference,
    inputSchema: own?.input
      ? fromJsonSchema(own.input, LEAVE_TO_RUNTIME)
      : strictSchema(inputSchema ?? NO_INPUT),
  };
}

function strictSchema(schema: NonNullable<ProgramSettings["inputSchema"]>) {
  // TOML has inf and nan, which a client would be shown as null.
  encodeValue(schema, "its inputSchema", "json");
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
  return fromJsonSchema(schema, new AjvJsonSchemaValidator(ajv));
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
export function toToolResult(
  { output, attestation }: AttestedResult,
  isStructured: boolean,
): CallToolResult {
  return {
    content: [...output.map(toBlock), { type: "text", text: JSON.stringify({ attestation }) }],
    ...(isStructured && { structuredContent: { output, attestation } }),
    isError: attestation.category !== "completed",
  };
}
