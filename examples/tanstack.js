// TanStack AI's code mode on sealrun. Give `tool` and `systemPrompt` to `chat()`; here the code is fixed.
import { toolDefinition } from "@tanstack/ai";
import { createCodeMode } from "@tanstack/ai-code-mode";
import { createSealrunDriver } from "sealrun/tanstack";
import { z } from "zod";

const add = toolDefinition({
  name: "add",
  description: "Adds two numbers",
  inputSchema: z.object({ a: z.number(), b: z.number() }),
}).server(({ a, b }) => a + b);

const { tool } = createCodeMode({ driver: createSealrunDriver(), tools: [add] });

const { success, result, error } = await tool.execute({
  typescriptCode: "const sum: number = await external_add({ a: 2, b: 3 }); return { sum };",
});
if (!success) throw new Error(error.message);
console.log(result);
