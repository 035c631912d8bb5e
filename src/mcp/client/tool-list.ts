// A server's list of tools, read one tool at a time so that one odd tool does not lose the others.
import type { Client, RequestOptions } from "@modelcontextprotocol/client";
import * as v from "valibot";
import { isRecord } from "../../plumbing/schema.js";
import type { Warn } from "../warning.js";

export interface ToolListing {
  name: string;
  description?: string;
  inputSchema: Record<string, unknown>;
  outputSchema?: Record<string, unknown>;
  /** What the server says that a call does, such as `readOnlyHint`. */
  annotations?: Record<string, unknown>;
}

const MAX_PAGES = 1000;
const Page = v.object({
  listed: v.nullish(v.array(v.unknown(), "its tools are not an array")),
  nextCursor: v.nullish(v.string()),
});

/** The SDK refuses a whole page over one tool, so the tools pass it under another key. */
export function hideToolsFromSdk(result: unknown): unknown {
  if (!isRecord(result)) return result;
  return { ...result, tools: [], listed: result.tools, nextCursor: result.nextCursor ?? undefined };
}

function readInputSchema(schema: unknown, warn: Warn): ToolListing["inputSchema"] {
  if (!isRecord(schema) || ![schema.type ?? "object"].flat().includes("object")) {
    warn('has no "inputSchema" for an object, so only the server checks its input');
    return { type: "object" };
  }
  if (schema.type === "object") return schema;
  warn('has an "inputSchema" without "type": "object", which is assumed');
  return { ...schema, type: "object" };
}

function readTool(name: string, tool: Record<string, unknown>, warn: Warn): ToolListing {
  const { description, outputSchema, annotations } = tool;
  const listing: ToolListing = { name, inputSchema: readInputSchema(tool.inputSchema, warn) };
  if (typeof description === "string") listing.description = description;
  else if (description) warn('has a "description" that is not a string, which is ignored');
  if (isRecord(outputSchema)) listing.outputSchema = outputSchema;
  else if (outputSchema) warn('has an "outputSchema" that is not an object, which is ignored');
  if (isRecord(annotations)) listing.annotations = annotations;
  return listing;
}

async function listPages(client: Client, options: RequestOptions, warn: Warn): Promise<unknown[]> {
  const pages: unknown[][] = [];
  let cursor: string | undefined;
  while (pages.length < MAX_PAGES) {
    const request = { method: "tools/list", ...(cursor !== undefined && { params: { cursor } }) };
    const { listed, nextCursor } = await client.request(request, Page, options);
    if (!listed) warn('its list has no "tools"');
    const isRepeat =
      nextCursor === cursor && JSON.stringify(listed) === JSON.stringify(pages.at(-1));
    if (!isRepeat) pages.push(listed ?? []);
    if (isRepeat || typeof nextCursor !== "string") return pages.flat();
    cursor = nextCursor;
  }
  throw new Error(`its list of tools did not terminate within ${MAX_PAGES} pages`);
}

export async function listServerTools(client: Client, options: RequestOptions, warn: Warn) {
  if (!client.getServerCapabilities()?.tools) return [];
  const tools = new Map<string, ToolListing>();
  for (const tool of await listPages(client, options, warn)) {
    if (!isRecord(tool) || typeof tool.name !== "string") {
      warn("a tool that has no name is left out");
      continue;
    }
    const warnOfTool: Warn = (text) => warn(`the tool ${JSON.stringify(tool.name)} ${text}`);
    if (tools.has(tool.name)) warnOfTool("is listed twice, and its first listing is used");
    else tools.set(tool.name, readTool(tool.name, tool, warnOfTool));
  }
  return [...tools.values()];
}
