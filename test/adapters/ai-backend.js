// One request to examples/ai-approval.js: node ai-backend.js SDK DIRECTORY [ID OF THE CALL TO APPROVE]
import { registerHooks } from "node:module";
import { z } from "zod";

const [sdk, directory, callId] = process.argv.slice(2);
registerHooks({ resolve: (name, context, next) => next(name === "ai" ? sdk : name, context) });
const { MockLanguageModelV3 } = await import(`${sdk}/test`);
const { conversation } = await import("../../examples/ai-approval.js");

const toolCallId = "../call";
const code = 'return [await tools.refund({ order: "a" }), await tools.refund({ order: "b" })];';

/** It writes the code, and then repeats what it is told of the run. */
const model = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const { output } = prompt.at(-1).content[0];
    const call = {
      type: "tool-call",
      toolCallId,
      toolName: "run_code",
      input: JSON.stringify({ code }),
    };
    return {
      content: [output ? { type: "text", text: output.value } : call],
      finishReason: { unified: output ? "stop" : "tool-calls" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  },
});

const refunded = [];
const refund = {
  inputSchema: z.object({ order: z.string() }),
  needsApproval: true,
  execute: ({ order }) => `refunded ${refunded[refunded.push(order) - 1]}`,
};
const { ask, decide } = conversation({ model, tools: { refund }, directory });
const reply = await (callId ? decide({ toolCallId, callId }, true) : ask("Refund both orders"));
console.log(JSON.stringify({ ...reply, refunded, asked: model.doGenerateCalls.length }));
