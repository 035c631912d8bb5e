// Serves pinned programs as MCP tools on stdio. No request carries source or a reference.
import { McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Category } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import type { EvidenceLog } from "../evidence/evidence-log.js";
import { VERSION } from "../generated/build.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { attest } from "../seal/attestation.js";
import { referenceText } from "../seal/reference.js";
import { type AttestedResult, BackedSession } from "../session/session.js";
import type { Tools } from "../session/tools.js";
import { ProgramTransport } from "./program-transport.js";
import { type Program, toToolResult } from "./programs.js";

const NO_EVIDENCE =
  "The evidence file cannot be written, and no further program will run until it can. The attestation below says whether this one ran.";

interface Options {
  supervisor: Supervisor;
  tools: Tools;
  evidence: EvidenceLog | undefined;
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
export async function servePrograms(programs: Program[], options: Options): Promise<void> {
  const { supervisor, tools, evidence, warn } = options;
  const calls = new Set<Promise<unknown>>();

  async function attempt({ name, reference }: Program, input: unknown, context: ServerContext) {
    const { signal } = context.mcpReq;
    const program = referenceText(reference);
    const refuse = (category: Category): AttestedResult => {
      const ending = { category, error: category, attestation: attest(category, 0) };
      supervisor.observer.refuse({ mode: "reference", program, pinName: name }, ending);
      return { ...ending, output: [] };
    };
    if (signal.aborted) return refuse("cancelled");
    let backend;
    try {
      backend = supervisor.openSession("reference", { store: { input }, pinName: name });
    } catch (error) {
      if (!(error instanceof SealrunError)) throw error;
      return refuse(error.code === "limit_exceeded" ? "limit_exceeded" : "unavailable");
    }
    await using session = new BackedSession<AttestedResult>(backend, tools);
    return await session.run(program, { signal, onNotification: progressReporter(context, warn) });
  }

  async function run(program: Program, input: unknown, context: ServerContext) {
    const result = toToolResult(await attempt(program, input, context));
    if (!evidence?.unwritten.length) return result;
    const notice = { type: "text", text: NO_EVIDENCE } as const;
    return { ...result, content: [notice, ...result.content], isError: true };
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
  const transport = new ProgramTransport();
  serveStdio(createServer, { transport, onerror: warn });
  options.signal.addEventListener("abort", () => void transport.close());
  await transport.closed.promise;
  await supervisor.close();
  await Promise.allSettled(calls);
}
