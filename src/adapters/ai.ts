/// <reference lib="esnext.disposable" preserve="true" />
import { randomUUID } from "node:crypto";
import {
  asSchema,
  type FlexibleSchema,
  jsonSchema,
  type Schema,
  type Tool,
  type ToolSet,
} from "ai";
import { checkSettings } from "../config/settings.js";
import { messageOf } from "../contract/errors.js";
import { CellLimitsSchema } from "../contract/limits.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { createRuntime, type Runtime, type SessionOptions } from "../runtime/runtime.js";
import { CODE_INPUT, CODE_INSTRUCTIONS, type CodeReport, reportOf } from "../session/code-tool.js";
import { describeTools } from "../session/declarations.js";
import { checkHooks, TOOL_HOOKS, type ToolContext, type Tools } from "../session/tools.js";
import { toToolSchema } from "./ai-schemas.js";

export interface CodeToolOptions<Given extends ToolSet = ToolSet> extends Pick<
  SessionOptions,
  "limits" | "tenant" | "onToolCall"
> {
  /** The AI SDK tools that the code can call. */
  tools: Given;
  /**
   * Asked before each call, and only `true` lets the call go. Without it, a call is declined if its
   * tool says that it needs approval.
   */
  approve?:
    | ((
        call: { name: string; input: unknown; needsApproval: boolean },
        context: ToolContext,
      ) => boolean | Promise<boolean>)
    | undefined;
  /** Where the code runs. By default, all code tools share one runtime with the default settings. */
  runtime?: Runtime | undefined;
}

type CallOptions = Parameters<NonNullable<Tool["execute"]>>[1];

/** A tool with no `contextSchema` asks nothing of the context. */
type ContextOf<Each> = Each extends { contextSchema?: FlexibleSchema<infer Context> }
  ? string extends keyof Context
    ? unknown
    : Context
  : unknown;

/** The one context that suits all the tools: the intersection of theirs. */
type SharedContext<Given> = {
  [Name in keyof Given]: (context: ContextOf<Given[Name]>) => void;
}[keyof Given] extends (context: infer Context) => void
  ? Context
  : unknown;

type DescribeFrom<Context> = Tool["description"] extends string | undefined
  ? never
  : (options: { context: Context }) => string;

/** It is spelt out because the SDK's `Tool` takes a context's type only from version 7 on. */
interface CodeTool<Context> {
  description: string | DescribeFrom<Context>;
  inputSchema: Schema<{ code: string }>;
  /** Never set. It tells the SDK's types what `toolsContext` must hold. */
  contextSchema?: Schema<Context>;
  execute(
    input: { code: string },
    options: Omit<CallOptions, "context"> & { context?: Context },
  ): Promise<CodeReport>;
  toModelOutput(result: { output: CodeReport }): { type: "text" | "error-text"; value: string };
}

/** A backend may make a code tool for each request, which must not start workers for each. */
let sharedRuntime: Runtime | undefined;

const isStream = (value: unknown): value is AsyncIterable<unknown> =>
  typeof Object(value)[Symbol.asyncIterator] === "function";

/** One AI SDK tool, as the code calls it. */
class InnerTool {
  readonly schemas;
  readonly #tool: Tool;
  readonly #name: string;

  constructor(name: string, tool: Tool) {
    if (typeof tool?.execute !== "function") {
      throw new TypeError(`tool "${name}" has no execute function, so code cannot call it`);
    }
    const { inputSchema, outputSchema } = tool;
    this.schemas = {
      inputSchema: toToolSchema(inputSchema, `the input schema of tool "${name}"`),
      outputSchema:
        outputSchema && toToolSchema(outputSchema, `the output schema of tool "${name}"`),
    };
    this.#tool = tool;
    this.#name = name;
  }

  describe(options: Pick<CallOptions, "context">): string | undefined {
    const { description } = this.#tool;
    return typeof description === "function" ? description(options) : description;
  }

  /** The options of one call. As in the SDK, a tool gets its context as its schema gives it back. */
  async optionsFor(outer: CallOptions, abortSignal: AbortSignal): Promise<CallOptions> {
    const options = { ...outer, toolCallId: randomUUID(), abortSignal };
    const checked = await asSchema(this.#tool.contextSchema).validate?.(outer.context);
    if (!checked) return options;
    if (checked.success) return { ...options, context: checked.value };
    // The cause may quote the context, which is not for a log.
    const message = `the application gave tool "${this.#name}" a context that misses its contextSchema`;
    throw new TypeError(message, { cause: checked.error });
  }

  async needsApproval(input: unknown, options: CallOptions): Promise<boolean> {
    const tool = this.#tool;
    return Boolean(
      typeof tool.needsApproval === "function"
        ? await tool.needsApproval(input, options)
        : tool.needsApproval,
    );
  }

  /** A tool that streams has its last value as its result. */
  async run(input: unknown, options: CallOptions): Promise<unknown> {
    const result: unknown = this.#tool.execute?.(input, options);
    if (!isStream(result)) return result;
    let last;
    for await (last of result) options.abortSignal?.throwIfAborted();
    return last;
  }
}

/** One AI SDK tool that runs the model's code, in which the given tools are functions. */
export function createCodeTool<Given extends ToolSet>(
  options: CodeToolOptions<Given>,
): CodeTool<SharedContext<Given>> {
  refuseUnknownOptions(options, ["tools", "runtime", "limits", "tenant", ...TOOL_HOOKS]);
  const { tools, limits, tenant, onToolCall, approve } = options;
  checkHooks({ onToolCall });
  checkSettings(CellLimitsSchema, limits ?? {});
  if (approve !== undefined && typeof approve !== "function") {
    throw new TypeError('"approve" must be a function');
  }
  if (typeof tools !== "object" || tools === null || tools instanceof Map) {
    throw new TypeError('"tools" must be a plain object of AI SDK tools');
  }
  const runtime = options.runtime ?? (sharedRuntime ??= createRuntime());
  const given = Object.entries(tools);
  const inner = given.map(([name, tool]) => [name, new InnerTool(name, tool)] as const);
  const [barred] = given.find(([, tool]) => !approve && tool.needsApproval === true) ?? [];
  if (barred !== undefined) {
    throw new TypeError(`tool "${barred}" needs approval, so pass an "approve" function`);
  }

  function describe(context: Pick<CallOptions, "context">): string {
    const described = inner.map(([name, tool]) => [
      name,
      { ...tool.schemas, description: tool.describe(context), run() {} },
    ]);
    return `${CODE_INSTRUCTIONS}\n\n${describeTools(Object.fromEntries(described))}`;
  }

  async function execute({ code }: { code: string }, outer: Omit<CallOptions, "context">) {
    // A call's signal is its own, so its approval and its run find the same options by that signal.
    const calls = new WeakMap<AbortSignal, CallOptions>();
    const byName = new Map(inner);
    const definitions: Tools = Object.fromEntries(
      inner.map(([name, tool]) => {
        function run(input: unknown, { signal }: ToolContext) {
          const approved = calls.get(signal);
          if (!approved) throw new Error(`the call to "${name}" was not approved`);
          return tool.run(input, approved);
        }
        return [name, { ...tool.schemas, run }];
      }),
    );
    const result = await runtime.runCode(code, {
      tools: definitions,
      limits,
      tenant,
      onToolCall,
      signal: outer.abortSignal,
      async approve({ name, input }, { signal }) {
        const tool = byName.get(name);
        if (!tool) return false;
        try {
          const callOptions = await tool.optionsFor({ context: undefined, ...outer }, signal);
          const needsApproval = await tool.needsApproval(input, callOptions);
          calls.set(signal, callOptions);
          return approve
            ? await approve({ name, input, needsApproval }, { signal })
            : !needsApproval;
        } catch (error) {
          // The SDK would show a thrown error to the model, in place of what the code has done so far.
          const warning = `the call to "${name}" was declined, as its approval failed: ${messageOf(error)}`;
          if (!signal.aborted) process.emitWarning(warning, "SealrunWarning");
          return false;
        }
      },
    });
    return reportOf(result);
  }

  const isDynamic = given.some(([, tool]) => typeof tool.description === "function");
  return {
    description: isDynamic ? describe : describe({ context: undefined }),
    inputSchema: jsonSchema<{ code: string }>(CODE_INPUT, {
      validate(input) {
        const { code } = Object(input);
        if (typeof code === "string") return { success: true, value: { code } };
        return { success: false, error: new TypeError('"code" must be a string') };
      },
    }),
    execute,
    toModelOutput: ({ output }) => ({
      type: output.error ? "error-text" : "text",
      value: JSON.stringify(output),
    }),
  };
}
