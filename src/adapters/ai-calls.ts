// Takes the calls that a code tool's code makes through their approval, and to their tools.
import type { Tool } from "ai";
import { messageOf, SealrunError } from "../contract/errors.js";
import { processWarning } from "../plumbing/terminal.js";
import type {
  ApprovalAnswer,
  ApprovalContext,
  ToolAnnotations,
  ToolContext,
  ToolHooks,
  Tools,
} from "../tools/tools.js";
import { type CallOptions, type InnerTool, innerToolOf } from "./ai-inner-tool.js";
import { type ApprovalRule, covers, statusOf } from "./ai-tool-approval.js";

export type Approve = (
  call: { name: string; input: unknown; needsApproval: boolean; annotations?: ToolAnnotations },
  context: ApprovalContext,
) => ApprovalAnswer | Promise<ApprovalAnswer>;

type Rule = ApprovalRule & { tools: Readonly<Record<string, Tool | Tools[string]>> };

export class CodeCalls {
  readonly #rule: Rule;
  readonly #approve: Approve | undefined;
  readonly #tools: Map<string, InnerTool>;
  /** A call's signal is its own, so its approval and its run find the same options by that signal. */
  readonly #approved = new WeakMap<AbortSignal, CallOptions>();

  constructor(rule: Rule, approve: Approve | undefined) {
    const given = Object.entries(rule.tools);
    this.#rule = rule;
    this.#approve = approve;
    this.#tools = new Map(given.map(([name, tool]) => [name, innerToolOf(name, tool)]));
    for (const [name, tool] of approve ? [] : given) {
      if (Object(tool).needsApproval !== true || covers(rule.toolApproval, name)) continue;
      throw new TypeError(`tool "${name}" needs approval, so pass an "approve" function`);
    }
  }

  /** A tool's description may depend on the context. */
  definitionsFor(context: unknown): Tools {
    const definitions = this.#tools.entries().map(([name, tool]) => {
      const run = (input: unknown, callContext: ToolContext) => {
        const options = this.#approved.get(callContext.signal);
        if (options) return tool.run(input, options, callContext);
        throw new SealrunError("declined", `the call to "${name}" was not approved`);
      };
      return [name, { ...tool.shape, description: tool.describe({ context }), run }];
    });
    return Object.fromEntries(definitions);
  }

  approverFor(outer: CallOptions, canPause: boolean): NonNullable<ToolHooks["approve"]> {
    return async (call, context) => {
      const tool = this.#tools.get(call.name);
      // The only other tool is the search.
      if (!tool) return true;
      try {
        const options = await tool.optionsFor(outer, context.signal);
        const status = covers(this.#rule.toolApproval, call.name)
          ? await statusOf(this.#rule, { ...call, context: outer.context }, options)
          : undefined;
        if (status === "denied") return false;
        const needsApproval = status
          ? status === "user-approval"
          : await tool.needsApproval(call.input, options, this.#approve !== undefined);
        this.#approved.set(context.signal, options);
        const approve = this.#approve;
        if (!approve) return !needsApproval;
        const answer = await approve({ ...call, needsApproval }, context);
        if (answer !== "pause" || canPause) return answer;
        throw new TypeError('"pause" needs the "journal" option');
      } catch (error) {
        // The SDK would show a thrown error to the model, in place of what the code has done so far.
        const warning = `the call to "${call.name}" was declined, as its approval failed: ${messageOf(error)}`;
        if (!context.signal.aborted) processWarning(warning);
        return false;
      }
    };
  }
}
