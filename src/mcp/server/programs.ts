// The pinned programs that `sealrun mcp` serves, and one call of such a program.
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import * as v from "valibot";
import type { OutputItem } from "../../backend/backend.js";
import { mediaOf } from "../../code/report.js";
import type { ProgramSettings } from "../../config/settings.js";
import { ProgramName } from "../../config/table.js";
import { describeIssue } from "../../plumbing/schema.js";
import { type CallableProgram, inputSchemaOf } from "../../runtime/program-tool.js";
import { vetSchema } from "../../schema/check.js";
import { isProgram, parseReference } from "../../seal/reference.js";
import type { AttestedResult } from "../../session/session.js";
import { encodeValue } from "../../values/values.js";
import { sendable } from "./tool-server.js";

type Naming = Partial<ProgramSettings> & { name?: string };

/** Throws if the reference is malformed, or the schema would not check what it seems to. */
export async function defineProgram(text: string, settings: Naming): Promise<CallableProgram> {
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
  if (inputSchema) {
    // TOML has inf and nan, which a client would be shown as null.
    encodeValue(inputSchema, "its inputSchema", "json");
    await vetSchema(inputSchema);
  }
  return { name, description, reference, inputSchema: inputSchemaOf(reference, inputSchema) };
}

/** MCP carries media only as base64. Any other `data:` URL goes as text. */
export function toBlock(item: OutputItem): ContentBlock {
  return item.type === "text" ? item : (mediaOf(item) ?? { type: "text", text: item.url });
}

/** Clients show a model either `content` or `structuredContent`, so each holds everything. */
export function toToolResult(
  { output, attestation }: AttestedResult,
  isStructured: boolean,
): CallToolResult {
  const attested = { type: "text", text: JSON.stringify({ attestation }) } as const;
  const result = {
    content: [...output.map(toBlock), attested],
    ...(isStructured && { structuredContent: { output, attestation } }),
    isError: attestation.category !== "completed",
  };
  return sendable(result, `The program ran and ended as ${attestation.category}`, [attested]);
}
