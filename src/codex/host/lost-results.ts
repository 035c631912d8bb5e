// Codex answers for an MCP server that has died, timed out or sent nonsense with a result that looks
// like the server's own failure. Only its text tells the two apart.
import * as v from "valibot";
import type { ToolCall } from "../../backend/backend.js";
import { RULES } from "../../contract/rules.js";

/** An error that the server did send begins with "Mcp error". */
const NO_REPLY =
  /^tool call error: tool call failed for `.*`\n\nCaused by:\n {4}(?! *(\d+: )?Mcp error: )/;

const Failure = v.pipe(
  v.string(),
  v.includes("tool call error"),
  v.parseJson(),
  v.object({
    isError: v.literal(true),
    content: v.strictTuple([v.object({ text: v.pipe(v.string(), v.regex(NO_REPLY)) })]),
  }),
);

/** Makes such an answer end the run, with its call in doubt. */
export function refuseLostResult(call: ToolCall): ToolCall {
  if (!RULES[call.rules].keepsDoubt || !call.tool.name.startsWith("mcp__")) return call;
  const resolve = call.resolve.bind(call);
  call.resolve = (json, isMcpResult) => {
    const { success, output } = v.safeParse(Failure, json, { abortEarly: true });
    if (success) call.abandon("lost", output.content[0].text.replace(NO_REPLY, ""));
    else resolve(json, isMcpResult);
  };
  return call;
}
