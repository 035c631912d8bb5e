// A reviewed program as a tool that a model calls. Each call is a run of its own, attested on its own.
import { inputFaultOf, referenceText } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { findBytes, findIssues, type OwnSchema, ownSchema } from "../schema/tool-schema.js";
import { attestUnparsed } from "../seal/attestation.js";
import { isProgram, type Reference } from "../seal/reference.js";
import { callersTenant, type SessionTools } from "../session/cell-callbacks.js";
import { type AttestedResult, UserSession, type RunOptions } from "../session/session.js";
import { CallbackFailure } from "../tools/failures.js";
import { defineTool, type ToolDefinition } from "../tools/tools.js";
import type { SessionSetup } from "./local-session.js";
import type { Supervisor } from "./supervisor.js";

const NO_INPUT = { type: "object", additionalProperties: false } as const;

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
  reference: Reference;
  inputSchema: OwnSchema;
}

export interface ProgramContext extends SessionTools {
  supervisor: Supervisor;
  setup: SessionSetup;
}

/** A program's own schema is checked as it is admitted. `declared` is for a source reference. */
export function inputSchemaOf(reference: Reference, declared: object = NO_INPUT): OwnSchema {
  const own = isProgram(reference) ? reference.input : undefined;
  return ownSchema(
    own ?? declared,
    async (value, { checking }) =>
      findBytes(value, "a program") ??
      (own ? [] : findIssues(declared, value, { isClosed: true, checking })),
  );
}

/** A call that gets no session is a result too, and is recorded like any other. */
export async function callProgram(
  { reference }: CallableProgram,
  input: unknown,
  { supervisor, setup, tools, hooks }: ProgramContext,
  options: RunOptions,
): Promise<AttestedResult> {
  const text = referenceText(reference);
  const refuse = (category: "cancelled" | "limit_exceeded" | "unavailable"): AttestedResult => {
    const ending = { category, error: category, attestation: attestUnparsed(text, category) };
    supervisor.feed.refuse({ mode: "reference", text, pinName: setup.pinName }, ending);
    return { ...ending, output: [], calls: {} };
  };
  if (options.signal?.aborted) return refuse("cancelled");
  let backend;
  try {
    const store = { ...setup.store, ...(input !== undefined && { input }) };
    // Or a tenant could pass its share by calling programs.
    const tenant = setup.tenant ?? callersTenant();
    backend = supervisor.openSession("reference", { ...setup, store, tenant });
  } catch (error) {
    if (!(error instanceof SealrunError) || error.code === "invalid_settings") throw error;
    return refuse(error.code === "limit_exceeded" ? error.code : "unavailable");
  }
  await using session = new UserSession<AttestedResult>(backend, tools, hooks);
  return await session.run(text, options).catch((error: unknown) => {
    throw new CallbackFailure(error);
  });
}

export function programTool(
  { name, description, inputSchema }: CallableProgram,
  call: (input: unknown, signal: AbortSignal) => Promise<AttestedResult>,
): ToolDefinition {
  return defineTool({
    description,
    inputSchema,
    outputSchema: OUTPUT_SCHEMA,
    async run(input = {}, { signal }) {
      const result = await call(input, signal);
      const { category, output, attestation } = result;
      if (category === "completed") return { output, attestation };
      const fault = inputFaultOf(result);
      const message = `the program ${name} ended as ${category}${fault ? `: ${fault}` : ""}`;
      // Nobody knows how far such a program got.
      const isInDoubt = category === "host_failure" && attestation.parserInputBytes > 0;
      throw new SealrunError(isInDoubt ? "outcome_unknown" : category, message, { cause: result });
    },
  });
}
