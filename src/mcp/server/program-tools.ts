// Pinned programs as MCP tools. No request carries source or a reference.
import { inputFaultOf } from "../../backend/backend.js";
import { type CallableProgram, callProgram, programTool } from "../../runtime/program-tool.js";
import type { Supervisor } from "../../runtime/supervisor.js";
import type { RunOptions } from "../../session/session.js";
import type { ToolDefinition, Tools } from "../../tools/tools.js";
import { toToolResult } from "./programs.js";
import type { CallOptions, ServedTool } from "./tool-server.js";

const NO_EVIDENCE =
  "The evidence file cannot be written, and no further program will run until it can. The attestation below says whether this one ran.";

/**
 * Each program twice: as a tool of the server, and as one for `run_code`'s code. `isStructured` says
 * whether a result repeats its output in `structuredContent`, which some clients show their model as text.
 */
export function programTools(
  programs: CallableProgram[],
  supervisor: Supervisor,
  tools: Tools,
  isStructured: boolean,
) {
  const owesEvidence = () => Boolean(supervisor.evidence?.unwritten.length);
  const run = (program: CallableProgram, input: unknown, options: RunOptions) =>
    callProgram(
      program,
      input,
      { supervisor, setup: { pinName: program.name }, tools, hooks: [] },
      options,
    );

  function toServedTool(program: CallableProgram): ServedTool {
    const { name, description = "", inputSchema } = program;
    async function call(input: unknown, options: CallOptions) {
      const ending = await run(program, input, options);
      const result = toToolResult(ending, isStructured);
      const notice = owesEvidence() ? NO_EVIDENCE : inputFaultOf(ending);
      if (notice === undefined) return result;
      const content = [{ type: "text", text: notice } as const, ...result.content];
      return { ...result, content, isError: true };
    }
    return { name, description, inputSchema, call };
  }

  function toCodeTool(program: CallableProgram): [string, ToolDefinition] {
    const tool = programTool(program, async (input, signal) => {
      const result = await run(program, input, { signal });
      if (!owesEvidence()) return result;
      throw new Error(`${NO_EVIDENCE}\n${JSON.stringify(result.attestation)}`);
    });
    return [program.name, tool];
  }

  return {
    served: programs.map(toServedTool),
    forCode: Object.fromEntries(programs.map(toCodeTool)),
  };
}
