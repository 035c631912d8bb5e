// The MCP server of `sealrun mcp`, on stdio.
import {
  type CallToolResult,
  type ContentBlock,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
  type StandardSchemaWithJSON,
  McpServer,
  type ServerContext,
  type ToolAnnotations,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { VERSION } from "../../generated/build.js";
import type { Supervisor } from "../../runtime/supervisor.js";
import type { OwnSchema } from "../../schema/tool-schema.js";
import { type Ask, Questions } from "./questions.js";
import { ProgramTransport } from "./transport.js";

export interface CallOptions {
  signal: AbortSignal;
  onNotification: (text: string) => void;
}

export interface ServedTool {
  name: string;
  description: string;
  inputSchema: OwnSchema;
  annotations?: ToolAnnotations;
  /** There is an `ask` if the client can put a question to its user. */
  call: (input: unknown, options: CallOptions, ask: Ask | undefined) => Promise<CallToolResult>;
}

interface Options {
  supervisor: Supervisor;
  warn: (error: Error) => void;
  signal: AbortSignal;
}

/** The SDK's client drops the connection over a longer message. The rest is for the envelope. */
const MAX_RESULT_BYTES = STDIO_DEFAULT_MAX_BUFFER_SIZE - 128 * 1024;
/** JSON takes at most six bytes for a character. */
const MAX_PROGRESS_LENGTH = 2 ** 20;

/** The result if it can be sent, or else an error that starts with `ending` and holds `kept`. */
export function sendable(
  result: CallToolResult,
  ending: string,
  kept: ContentBlock[] = [],
): CallToolResult {
  const bytes = Buffer.byteLength(JSON.stringify(result));
  if (bytes <= MAX_RESULT_BYTES) return result;
  const text = `${ending}, but its result of ${bytes} bytes is too large to send. Return less.`;
  return { content: [{ type: "text", text }, ...kept], isError: true };
}

/** `notify()` becomes progress, for a client that asked for it. */
function progressReporter(latest: () => ServerContext, warn: Options["warn"]) {
  let progress = 0;
  return (text: string): void => {
    const { mcpReq } = latest();
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken === undefined) return;
    const message =
      text.length > MAX_PROGRESS_LENGTH
        ? `${text.slice(0, MAX_PROGRESS_LENGTH).toWellFormed()}… [cut from ${text.length} characters]`
        : text;
    const params = { progressToken, progress: ++progress, message };
    mcpReq.notify({ method: "notifications/progress", params }).catch(warn);
  };
}

/** Resolves once the client has gone or the signal has aborted, and every run is recorded. */
export async function serveTools(tools: ServedTool[], options: Options): Promise<void> {
  const { supervisor, warn } = options;
  const questions = new Questions();
  const calls = new Set<Promise<unknown>>();

  function createServer(): McpServer {
    const server = new McpServer({ name: "sealrun", version: VERSION });
    for (const { name, call, ...described } of tools) {
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- `ownSchema` gives every field
      const inputSchema = described.inputSchema as unknown as StandardSchemaWithJSON;
      server.registerTool(name, { ...described, inputSchema }, (input, context) =>
        questions.serve(context, server.server.getClientCapabilities(), (signal, latest, ask) => {
          const onNotification = progressReporter(latest, warn);
          const answer = call(input, { signal, onNotification }, ask).finally(() =>
            calls.delete(answer),
          );
          calls.add(answer);
          return answer;
        }),
      );
    }
    return server;
  }

  if (options.signal.aborted) return;
  const transport = new ProgramTransport();
  serveStdio(createServer, { transport, onerror: warn });
  options.signal.addEventListener("abort", () => void transport.close());
  try {
    await transport.closed.promise;
  } finally {
    await supervisor.close();
    await Promise.allSettled(calls);
  }
}
