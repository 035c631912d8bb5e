// A backend whose model's code waits for a person. `directory` belongs to one conversation, and holds
// all that it needs, so `decide` can run days after `ask`, in another process.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateText, stepCountIs } from "ai";
import { createCodeTool, hasPaused } from "sealrun/ai";

export function conversation({ model, tools, directory }) {
  const saved = join(directory, "messages.json");
  const journal = ({ toolCallId }) => join(directory, `${encodeURIComponent(toolCallId)}.jsonl`);
  const codeTool = (decisions = {}) =>
    createCodeTool({
      tools,
      journal,
      approve: ({ needsApproval }, { callId }) => !needsApproval || (decisions[callId] ?? "pause"),
    });
  const waitingIn = ({ toolCallId, output }) =>
    (output.paused ?? []).map((call) => ({ toolCallId, ...call }));

  function save(messages, waiting, text) {
    writeFileSync(saved, JSON.stringify({ messages, waiting }));
    return { text, waiting };
  }

  async function proceed(messages) {
    const stopWhen = [stepCountIs(5), hasPaused("run_code")];
    const result = await generateText({
      model,
      messages,
      tools: { run_code: codeTool() },
      stopWhen,
    });
    const added = result.responseMessages ?? result.response.messages; // Version 7, or 6.
    return save(
      [...messages, ...added],
      result.steps.at(-1).toolResults.flatMap(waitingIn),
      result.text,
    );
  }

  /** Takes one of the calls in `waiting`. */
  async function decide({ toolCallId, callId }, isApproved) {
    const { messages, waiting } = JSON.parse(readFileSync(saved, "utf8"));
    const run_code = codeTool({ [callId]: isApproved });
    const output = await run_code.resume(journal({ toolCallId }), { messages });
    const part = messages.at(-1).content.find((each) => each.toolCallId === toolCallId);
    part.output = run_code.toModelOutput({ output });
    const others = waiting.filter((call) => call.toolCallId !== toolCallId);
    const left = [...others, ...waitingIn({ toolCallId, output })];
    return left.length > 0 ? save(messages, left) : proceed(messages);
  }

  return { ask: (content) => proceed([{ role: "user", content }]), decide };
}
