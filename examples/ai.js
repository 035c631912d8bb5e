// A backend whose model writes code over typed tools. When the code fails, the model gets the error
// and tries again. Call `answer` with any AI SDK model.
import { generateText, stepCountIs, tool } from "ai";
import { createCodeTool } from "sealrun/ai";
import { z } from "zod";

const orders = { acme: [{ total: 120 }, { total: 80 }] };

const list_orders = tool({
  description: "A customer's orders",
  inputSchema: z.object({ customer: z.string() }),
  outputSchema: z.array(z.object({ total: z.number() })),
  execute: ({ customer }) => (Object.hasOwn(orders, customer) ? orders[customer] : []),
});

const run_code = createCodeTool({ tools: { list_orders }, toolApproval: {} });

export async function answer(model, prompt, abortSignal) {
  const settings = { tools: { run_code }, stopWhen: stepCountIs(5) };
  const { text } = await generateText({ ...settings, model, prompt, abortSignal });
  return text;
}
