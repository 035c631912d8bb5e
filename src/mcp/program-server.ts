// Serves pinned programs as MCP tools on stdio. No request carries source or a reference.
import { McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import type { Evidence } from "../contract/evidence.js";
import { VERSION } from "../generated/build.js";
import type { Runtime } from "../runtime/runtime.js";
import { type Program, toToolResult } from "./programs.js";

interface Options {
  runtime: Runtime;
  record(evidence: Evidence): void;
  warn: (error: Error) => void;
  signal: AbortSignal;
}

class WatchedTransport extends StdioServerTransport {
  readonly closed = Promise.withResolvers<void>();

  override async close(): Promise<void> {
    await super.close();
    this.closed.resolve();
  }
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
export async function servePrograms(programs: Program[], options: Options): Promise<void> {
  const { runtime, warn } = options;
  const calls = new Set<Promise<unknown>>();

  async function run({ name, reference }: Program, input: unknown, context: ServerContext) {
    const result = await runtime.run(reference, {
      store: { input },
      signal: context.mcpReq.signal,
      onNotification: progressReporter(context, warn),
    });
    const { attestation } = result;
    options.record({ pinName: name, requestedSha256: reference.sha256, attestation });
    return toToolResult(result);
  }

  function createServer(): McpServer {
    const server = new McpServer({ name: "sealrun", version: VERSION });
    for (const program of programs) {
      const { name, description, inputSchema } = program;
      server.registerTool(name, { description, inputSchema }, (input, context) => {
        const call = run(program, input, context).finally(() => calls.delete(call));
        calls.add(call);
        return call;
      });
    }
    return server;
  }

  if (options.signal.aborted) return;
  const transport = new WatchedTransport();
  serveStdio(createServer, { transport, onerror: warn });
  options.signal.addEventListener("abort", () => void transport.close());
  await transport.closed.promise;
  await runtime.close();
  await Promise.allSettled(calls);
}
