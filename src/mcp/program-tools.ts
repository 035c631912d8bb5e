// Pinned programs as MCP tools. No request carries source or a reference.
import type { Category } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import type { EvidenceLog } from "../evidence/evidence-log.js";
import { programTool, withInputFault } from "../runtime/program-tool.js";
import type { Supervisor } from "../runtime/supervisor.js";
import { checkInput, jsonSchemaOf } from "../schema/tool-schema.js";
import { attest } from "../seal/attestation.js";
import { isProgram, referenceText } from "../seal/reference.js";
import { type AttestedResult, BackedSession, type RunOptions } from "../session/session.js";
import type { ToolDefinition, Tools } from "../session/tools.js";
import { type ServedProgram, toToolResult } from "./programs.js";
import type { CallOptions, ServedTool } from "./tool-server.js";

const NO_EVIDENCE =
  "The evidence file cannot be written, and no further program will run until it can. The attestation below says whether this one ran.";

interface Options {
  supervisor: Supervisor;
  tools: Tools;
  evidence: EvidenceLog | undefined;
  /** Whether a result repeats its output in `structuredContent`. */
  isStructured: boolean;
}

/** Each program twice: as a tool of the server, and as one for `run_code`'s code. */
export function programTools(
  programs: ServedProgram[],
  { supervisor, tools, evidence, isStructured }: Options,
) {
  async function attempt({ name, reference }: ServedProgram, input: unknown, options: RunOptions) {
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
    if (options.signal?.aborted) return refuse("cancelled");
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

  async function run(
    program: ServedProgram,
    input: unknown,
    options: RunOptions & { signal: AbortSignal },
  ) {
    const result = await attempt(program, input, options);
    const declared = isProgram(program.reference) ? program.reference : {};
    return withInputFault(result, declared, { input, signal: options.signal }, supervisor);
  }

  function toServedTool(program: ServedProgram): ServedTool {
    const { name, description, inputSchema } = program;
    async function call(input: unknown, options: CallOptions) {
      const { inputFault, ...ending } = await run(program, input, options);
      const result = toToolResult(ending, isStructured);
      const notice = evidence?.unwritten.length ? NO_EVIDENCE : inputFault;
      if (notice === undefined) return result;
      const content = [{ type: "text", text: notice } as const, ...result.content];
      return { ...result, content, isError: true };
    }
    return { name, description, inputSchema, call };
  }

  function toCodeTool(program: ServedProgram): [string, ToolDefinition] {
    const { name, description, inputSchema } = program;
    const tool = programTool({
      name,
      description,
      inputSchema: Object(jsonSchemaOf(inputSchema, "input")),
      async run(input, signal) {
        const checked = await checkInput(inputSchema, input, {
          isClosed: true,
          checking: { signal },
        });
        if ("fault" in checked) throw new TypeError(`invalid input for ${name}: ${checked.fault}`);
        const result = await run(program, input, { signal });
        if (!evidence?.unwritten.length) return result;
        throw new Error(`${NO_EVIDENCE}\n${JSON.stringify(result.attestation)}`);
      },
    });
    return [name, tool];
  }

  return {
    served: programs.map(toServedTool),
    forCode: Object.fromEntries(programs.map(toCodeTool)),
  };
}
