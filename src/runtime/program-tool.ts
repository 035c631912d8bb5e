// A reviewed program as a tool for a model's code. Each call is a run of its own, attested on its own.
import { SealrunError } from "../contract/errors.js";
import { findBytes, findUnlistedKeys, ownSchema } from "../schema/tool-schema.js";
import type { Program } from "../seal/program.js";
import type { AttestedResult } from "../session/session.js";
import { defineTool, type ToolDefinition } from "../session/tools.js";
import type { Supervisor } from "./supervisor.js";

export const NO_INPUT = { type: "object", additionalProperties: false } as const;

const OUTPUT_SCHEMA = {
  type: "object",
  properties: {
    output: {
      type: "array",
      items: {
        type: "object",
        properties: {
          type: { enum: ["text", "image", "audio"] },
          text: { type: "string" },
          url: { type: "string" },
          detail: { type: "string" },
        },
        required: ["type"],
      },
    },
    attestation: { type: "object" },
  },
  required: ["output", "attestation"],
};

export interface CallableProgram {
  name: string;
  description: string | undefined;
  /** Shown to the model. Whoever runs the program checks it. */
  inputSchema: object;
  run: (input: unknown, signal: AbortSignal) => Promise<AttestedResult & { inputFault?: string }>;
}

/** A run says only `input_refused`. The model that wrote the input needs to know what to mend. */
export async function withInputFault(
  result: AttestedResult,
  { input: schema }: Pick<Program, "input">,
  { input, signal, tenant }: { input: unknown; signal: AbortSignal; tenant?: string | undefined },
  supervisor: Supervisor,
): ReturnType<CallableProgram["run"]> {
  if (result.category !== "input_refused" || !schema) return result;
  const cell = { inputJson: JSON.stringify(input), tenant, signal };
  const inputFault = await supervisor.findInputFault(schema, cell).catch(() => undefined);
  return inputFault === undefined ? result : { ...result, inputFault };
}

export function programTool({
  name,
  description,
  inputSchema,
  run,
}: CallableProgram): ToolDefinition {
  const described = ownSchema(
    inputSchema,
    async (value, rules) =>
      findBytes(value, "a program") ?? findUnlistedKeys(inputSchema, value, rules),
  );
  return defineTool({
    description,
    inputSchema: described,
    outputSchema: OUTPUT_SCHEMA,
    async run(input = {}, { signal }) {
      const { inputFault, ...result } = await run(input, signal);
      const { category, output, attestation } = result;
      if (category === "completed") return { output, attestation };
      const message = `the program ${name} ended as ${category}${inputFault ? `: ${inputFault}` : ""}`;
      // Nobody knows how far such a program got.
      const isInDoubt = category === "host_failure" && attestation.parserInputBytes > 0;
      throw new SealrunError(isInDoubt ? "outcome_unknown" : category, message, { cause: result });
    },
  });
}
