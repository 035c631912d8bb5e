// Pinned programs as MCP tools. No request carries source or a reference.
import type { Category } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import type { EvidenceLog } from "../evidence/evidence-log.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { attest } from "../seal/attestation.js";
import { referenceText } from "../seal/reference.js";
import { type AttestedResult, BackedSession } from "../session/session.js";
import type { Tools } from "../session/tools.js";
import { type Program, toToolResult } from "./programs.js";
import type { CallOptions, ServedTool } from "./tool-server.js";

const NO_EVIDENCE =
  "The evidence file cannot be written, and no further program will run until it can. The attestation below says whether this one ran.";

interface Options {
  supervisor: Supervisor;
  tools: Tools;
  evidence: EvidenceLog | undefined;
}

export function programTools(
  programs: Program[],
  { supervisor, tools, evidence }: Options,
): ServedTool[] {
  async function attempt({ name, reference }: Program, input: unknown, options: CallOptions) {
    const program = referenceText(reference);
    const refuse = (category: Category): AttestedResult => {
      const ending = {
        category,
        error: category,
        attestation: attest(reference.version, category),
      };
      supervisor.observer.refuse({ mode: "reference", program, pinName: name }, ending);
      return { ...ending, output: [] };
    };
    if (options.signal.aborted) return refuse("cancelled");
    let backend;
    try {
      backend = supervisor.openSession("reference", { store: { input }, pinName: name });
    } catch (error) {
      if (!(error instanceof SealrunError)) throw error;
      return refuse(error.code === "limit_exceeded" ? "limit_exceeded" : "unavailable");
    }
    await using session = new BackedSession<AttestedResult>(backend, tools);
    return await session.run(program, options);
  }

  async function run(program: Program, input: unknown, options: CallOptions) {
    const result = toToolResult(await attempt(program, input, options));
    if (!evidence?.unwritten.length) return result;
    const notice = { type: "text", text: NO_EVIDENCE } as const;
    return { ...result, content: [notice, ...result.content], isError: true };
  }

  return programs.map((program) => ({
    name: program.name,
    description: program.description,
    inputSchema: program.inputSchema,
    call: (input, options) => run(program, input, options),
  }));
}
