// The servers of one configuration, which start together and end together.
import { isRecord } from "../../plumbing/schema.js";
import { CallbackFailure } from "../../tools/failures.js";
import { toolKey } from "../../tools/key.js";
import {
  MCP_RESULT,
  type ToolAnnotations,
  type ToolContext,
  type ToolDefinition,
} from "../../tools/tools.js";
import { type McpConfig, readMcpConfig } from "../config/read.js";
import { isNameOn, mcpNamer, type NamedTool } from "../names.js";
import { Connection, errorResult } from "./connection.js";
import { serverInputSchema, serverResultSchema } from "./server-schemas.js";
import { withStoredLogin } from "./stored-login.js";
import type { ToolListing } from "./tool-list.js";

export interface McpCall {
  /** The name that the program called, such as `mcp__files__read_file`. */
  name: string;
  /** The server's name in the configuration. */
  server: string;
  /** The server's own name for the tool. */
  tool: string;
  input: Record<string, unknown>;
  /** What the server says of the tool, if anything. */
  annotations?: ToolAnnotations;
}

export interface ServerTool extends NamedTool {
  listing: ToolListing;
  definition: ToolDefinition;
}

export interface StartOptions {
  /** Asked before each call, which waits for the answer. Only `true` lets it go to its server. */
  approve?: (call: McpCall, context: ToolContext) => boolean | Promise<boolean>;
  /** Gives up connecting. It has no effect afterwards. */
  signal?: AbortSignal;
}

function serverTool(
  connection: Connection,
  listing: ToolListing,
  name: string,
  approve: StartOptions["approve"],
): ServerTool {
  const [server, tool] = [connection.name, listing.name];
  const annotated = listing.annotations && { annotations: listing.annotations };
  async function run(input: unknown = {}, context: ToolContext) {
    const { signal } = context;
    if (!isRecord(input)) {
      throw new TypeError(`tool \`${name}\` expects a JSON object for arguments`);
    }
    if (approve) {
      const call = { name, server, tool, input: structuredClone(input), ...annotated };
      let verdict: unknown;
      try {
        verdict = await approve(call, context);
      } catch (error) {
        throw new CallbackFailure(error);
      }
      if (verdict !== true) return errorResult(`the call to ${name} was not approved`);
    }
    signal.throwIfAborted();
    return connection.call(listing, input, signal);
  }
  const origin = `the tool ${JSON.stringify(tool)} of MCP server ${JSON.stringify(server)}`;
  const definition = {
    description: listing.description,
    ...annotated,
    inputSchema: serverInputSchema(listing.inputSchema, origin),
    [MCP_RESULT]: listing.outputSchema && serverResultSchema(listing.outputSchema, origin),
    run,
  };
  return { name, origin, listing, definition };
}

export interface Servers extends AsyncDisposable {
  tools: ServerTool[];
  /** Whether a name could be that of a tool whose optional server did not start. */
  isLeftOut: (name: string) => boolean;
}

export async function startServers(
  config: McpConfig | string,
  options: StartOptions & { usesLogins?: boolean } = {},
): Promise<Servers> {
  const { approve, signal = new AbortController().signal, usesLogins } = options;
  const connections = [...readMcpConfig(config, approve !== undefined)].map(
    ([name, server]) =>
      new Connection(
        name,
        usesLogins && "url" in server ? { ...server, ...withStoredLogin(name, server) } : server,
      ),
  );
  const close = async () => {
    await Promise.all(connections.map((each) => each.close()));
  };
  const toolsOf = async (connection: Connection) =>
    (await connection.start(signal)).map((listing) => ({ connection, listing }));
  try {
    signal.throwIfAborted();
    const listed = (await Promise.all(connections.map(toolsOf))).flat();
    const nameOf = mcpNamer(
      listed.map(({ connection, listing }) => [connection.name, listing.name]),
    );
    const tools = listed.map(({ connection, listing }) =>
      serverTool(connection, listing, nameOf([connection.name, listing.name]), approve),
    );
    const isLeftOut = (name: string) =>
      !tools.some((tool) => tool.name === toolKey(name)) &&
      connections.some((each) => each.isLeftOut && isNameOn(each.name, name));
    return { tools, isLeftOut, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    signal.throwIfAborted();
    throw error;
  }
}
