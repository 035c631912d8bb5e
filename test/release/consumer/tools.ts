// A tool's `run` is typed from its schemas, and the code tool fits the AI SDK's types.
import { generateText, type LanguageModel, tool } from "ai";
import { createRuntime, defineTool } from "sealrun";
import { type CodeToolOptions, createCodeTool, hasPaused } from "sealrun/ai";
import { z } from "zod";

const inputSchema = z.object({ word: z.string(), times: z.number().default(2) });
const outputSchema = z.string();

// `times` is not optional, since `run` gets the input with its defaults.
const repeat = defineTool({
  inputSchema,
  outputSchema,
  run: ({ word, times }) => word.repeat(times),
});
// @ts-expect-error The input has no such field.
defineTool({ inputSchema, run: (input) => input.count });
// @ts-expect-error The field is a string.
defineTool({ inputSchema, run: ({ word }): number => word });
// @ts-expect-error The result must be a string.
defineTool({ inputSchema, outputSchema, run: async ({ times }) => times });
// @ts-expect-error A JSON Schema gives no type, so the input is unknown.
defineTool({ inputSchema: { type: "object" }, run: (input) => input.word });

await using runtime = createRuntime({ tools: { repeat } });
const options: CodeToolOptions = {
  runtime,
  tools: { shout: tool({ inputSchema, execute: ({ word }) => word.toUpperCase() }) },
  approve: ({ needsApproval }) => !needsApproval,
};
const run_code = createCodeTool(options);

export async function categoriesOf(model: LanguageModel): Promise<string[]> {
  const { staticToolResults } = await generateText({ model, prompt: "", tools: { run_code } });
  // @ts-expect-error The output is not `any`.
  console.log(staticToolResults[0]?.output.missing);
  return staticToolResults.map(({ output }) => output.category);
}

export async function pauseAndResume(model: LanguageModel): Promise<unknown> {
  const code = createCodeTool({
    ...options,
    journal: (call) => call.toolCallId,
    approve: () => "pause",
  });
  await generateText({ model, prompt: "", tools: { code }, stopWhen: hasPaused("code") });
  return (await code.resume("journal", { messages: [] })).paused?.[0]?.callId;
}

export async function withContext(model: LanguageModel): Promise<void> {
  const contextSchema = z.object({ user: z.string() });
  const who = tool({ inputSchema, contextSchema, execute: (_, { context }) => context.user });
  const plain = tool({ inputSchema, execute: () => 1 });
  const tools = {
    code: createCodeTool({ tools: { who, plain }, toolApproval: { who: "user-approval" } }),
    free: createCodeTool({ tools: { plain }, toolApproval: {} }),
  };
  await generateText({ model, prompt: "", tools, toolsContext: { code: { user: "ada" } } });
  // @ts-expect-error The context must suit the tools inside.
  await generateText({ model, prompt: "", tools, toolsContext: { code: { user: 1 } } });
}

const call = { toolCallId: "1", messages: [], context: undefined };
const shouted = await run_code.execute({ code: `tools.shout({ word: "a" })` }, call);
const { value } = await runtime.runCode(`tools.repeat({ word: "a" })`);
console.log(JSON.stringify([value, shouted]));
