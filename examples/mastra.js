// Mastra's code mode on sealrun. Give `tool` and `instructions` to an `Agent`; here the code is fixed.
import { createCodeMode, createTool, noopObserve } from "@mastra/core/tools";
import { createSealrunTransport } from "sealrun/mastra";
import { z } from "zod";

const add = createTool({
  id: "add",
  description: "Adds two numbers",
  inputSchema: z.object({ a: z.number(), b: z.number() }),
  execute: async ({ a, b }) => a + b,
});

const { tool } = createCodeMode({ tools: { add } }, createSealrunTransport());

const { success, result, error } = await tool.execute(
  { code: "const sum: number = await external_add({ a: 2, b: 3 }); return { sum };" },
  { observe: noopObserve },
);
if (!success) throw new Error(error.message);
console.log(result);
