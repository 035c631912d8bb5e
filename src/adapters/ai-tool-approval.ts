// AI SDK 7's `toolApproval` setting, applied to the calls that the code makes. The SDK itself applies
// it only to the code tool, and does not export the function that does so.
import { hasTellingKey, toolKey } from "../tools/key.js";
import type { CallOptions } from "./ai-inner-tool.js";

type Status = "not-applicable" | "approved" | "denied" | "user-approval";
type Answer = Status | { type: Status; reason?: string } | undefined;
// oxlint-disable-next-line typescript/no-explicit-any -- version 6 has no type to name here
type Decide = (...args: any[]) => Answer | PromiseLike<Answer>;

/** One function for every tool, or a status or a function for each. */
export type ToolApproval = Decide | Readonly<Record<string, Answer | Decide>>;

export interface ApprovalRule {
  toolApproval: ToolApproval | undefined;
  tools: Readonly<Record<string, unknown>>;
  runtimeContext: unknown;
}

const STATUSES: unknown[] = ["not-applicable", "approved", "denied", "user-approval"];

const refuseRead = (): never => {
  throw new TypeError('"toolApproval" reads the runtime context, so pass "runtimeContext" too');
};
/** The SDK does not give it to a tool. Were it empty, a rule could let a call go by mistake. */
const NO_RUNTIME_CONTEXT = new Proxy({}, { get: refuseRead, has: refuseRead, ownKeys: refuseRead });

function entryOf(toolApproval: ToolApproval | undefined, name: string): Answer | Decide {
  if (typeof toolApproval !== "object") return toolApproval;
  // A rule may spell an MCP tool as its server does.
  const isMeant = (key: string) => hasTellingKey(key) && toolKey(key) === toolKey(name);
  const key = Object.hasOwn(toolApproval, name) ? name : Object.keys(toolApproval).find(isMeant);
  return key === undefined ? undefined : (toolApproval[key] ?? undefined);
}

/** Where this is false, the tool's own `needsApproval` decides. */
export const covers = (toolApproval: ToolApproval | undefined, name: string): boolean =>
  entryOf(toolApproval, name) !== undefined;

/** `context` is the code tool's, and `options.context` is the tool's own view of it. */
export async function statusOf(
  { toolApproval, tools, runtimeContext = NO_RUNTIME_CONTEXT }: ApprovalRule,
  { name, input, context }: { name: string; input: unknown; context: unknown },
  options: CallOptions,
): Promise<Status> {
  const { toolCallId, messages } = options;
  const entry = entryOf(toolApproval, name);
  let answer: Answer;
  if (typeof toolApproval === "function") {
    const { type, title, metadata }: Record<string, unknown> = Object(tools[name]);
    const toolCall = {
      type: "tool-call",
      toolCallId,
      toolName: name,
      input,
      title,
      ...(metadata !== undefined && { toolMetadata: metadata }),
      ...(type === "dynamic" && { dynamic: true }),
    };
    const toolsContext = Object.fromEntries(Object.keys(tools).map((key) => [key, context]));
    answer = await toolApproval({ toolCall, tools, toolsContext, messages, runtimeContext });
  } else if (typeof entry === "function") {
    const toolContext = options.context;
    answer = await entry(input, { toolCallId, messages, toolContext, runtimeContext });
  } else answer = entry;
  const status = answer === undefined ? "not-applicable" : (Object(answer).type ?? answer);
  if (STATUSES.includes(status)) return status;
  throw new TypeError(`"toolApproval" must give one of ${STATUSES.join(", ")}`);
}
