// The MCP server of `sealrun mcp`, on stdio.
import {
  type CallToolResult,
  type StandardSchemaWithJSON,
  McpServer,
  type ServerContext,
  type ToolAnnotations,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { VERSION } from "../generated/build.js";
import type { Supervisor } from "../runtime/supervisor.js";
import type { OwnSchema } from "../schema/tool-schema.js";
import { ProgramTransport } from "./program-transport.js";

export interface CallOptions {
  signal: AbortSignal;
  onNotification: (text: string) => void;
}

export interface ServedTool {
  name: string;
  description: string;
  inputSchema: OwnSchema;
  annotations?: ToolAnnotations;
  call: (input: unknown, options: CallOptions) => Promise<CallToolResult>;
}

interface Options {
  supervisor: Supervisor;
  warn: (error: Error) => void;
  signal: AbortSignal;
}

/** `notify()` becomes progress, for a client that asked for it. */
function progressReporter({ mcpReq }: ServerContext, warn: Options["warn"]) {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  return (message: string): void => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message };
    mcpReq.notify({ method: "notifications/progress", params }).catch(warn);
  };
}

/** Resolves once the client has gone or the signal has aborted, and every run is recorded. */
export async function serveTools(tools: ServedTool[], options: Options): Promise<void> {
  const { supervisor, warn } = options;
  const calls = new Set<Promise<unknown>>();

  function createServer(): McpServer {
    const server = new McpServer({ name: "sealrun", version: VERSION });
    for (const { name, call, ...described } of tools) {
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- `ownSchema` gives every field
      const inputSchema = described.inputSchema as unknown as StandardSchemaWithJSON;
      server.registerTool(name, { ...described, inputSchema }, (input, context) => {
        const { signal } = context.mcpReq;
        const onNotification = progressReporter(context, warn);
        const answer = call(input, { signal, onNotification }).finally(() => calls.delete(answer));
        calls.add(answer);
        return answer;
      });
    }
    return server;
  }

  if (options.signal.aborted) return;
  const transport = new ProgramTransport();
  serveStdio(createServer, { transport, onerror: warn });
  options.signal.addEventListener("abort", () => void transport.close());
  await transport.closed.promise;
  await supervisor.close();
  await Promise.allSettled(calls);
}
