// Cloudflare's code mode on Node, with sealrun. Give `tool` to a model; here the code is fixed.
import { createCodeTool } from "@cloudflare/codemode/tanstack-ai";
import { createSealrunExecutor } from "sealrun/cloudflare";

const add = { description: "Adds two numbers", execute: async ({ a, b }) => a + b };

const tool = createCodeTool({ tools: [{ tools: { add } }], executor: createSealrunExecutor() });

const { result } = await tool.execute({
  code: "async () => ({ sum: await codemode.add({ a: 2, b: 3 }) })",
});
console.log(result);
