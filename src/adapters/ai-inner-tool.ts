import { randomUUID } from "node:crypto";
import { asSchema, type Tool } from "ai";
import { SealrunError } from "../contract/errors.js";
import { CallbackFailure } from "../tools/failures.js";
import {
  isReadOnly,
  mayDestroy,
  MCP_RESULT,
  type ToolContext,
  type ToolDefinition,
  type Tools,
} from "../tools/tools.js";
import { toToolSchema } from "./ai-schemas.js";

export type CallOptions = Parameters<NonNullable<Tool["execute"]>>[1];

const isStream = (value: unknown): value is AsyncIterable<unknown> =>
  typeof Object(value)[Symbol.asyncIterator] === "function";

/** A tool as the code calls it. */
export interface InnerTool {
  /** All of its definition but `description` and `run`. */
  readonly shape: Partial<ToolDefinition>;
  describe(options: Pick<CallOptions, "context">): string | undefined;
  optionsFor(outer: CallOptions, abortSignal: AbortSignal): Promise<CallOptions>;
  /** `canAsk` says that there is an `approve` to ask. */
  needsApproval(input: unknown, options: CallOptions, canAsk: boolean): boolean | Promise<boolean>;
  run(input: unknown, options: CallOptions, context: ToolContext): unknown;
}

export function innerToolOf(name: string, tool: Tool | Tools[string]): InnerTool {
  if (typeof tool === "function") return ownTool({ run: tool });
  return isOwn(tool) ? ownTool(tool) : new SdkTool(name, tool);
}

const isOwn = (tool: Tool | ToolDefinition): tool is ToolDefinition =>
  typeof Object(tool).run === "function" && !("execute" in tool);

/** One of sealrun's own, such as those of `connectMcp`. */
function ownTool(tool: ToolDefinition): InnerTool {
  const { inputSchema, outputSchema, idempotent, annotations } = tool;
  const mayAct = (MCP_RESULT in tool || annotations !== undefined) && !isReadOnly(tool);
  return {
    shape: {
      inputSchema,
      outputSchema,
      idempotent,
      annotations,
      ...(MCP_RESULT in tool && { [MCP_RESULT]: tool[MCP_RESULT] }),
    },
    describe: () => tool.description,
    optionsFor: async (outer, abortSignal) => ({ ...outer, toolCallId: randomUUID(), abortSignal }),
    needsApproval: (_input, _options, canAsk) => (canAsk ? mayAct : mayDestroy(tool)),
    run: (input, _options, context) => tool.run(input, context),
  };
}

class SdkTool implements InnerTool {
  readonly shape;
  readonly #tool: Tool;
  readonly #name: string;

  constructor(name: string, tool: Tool) {
    if (typeof tool?.execute !== "function") {
      throw new TypeError(`tool "${name}" has no execute function, so code cannot call it`);
    }
    const { inputSchema } = tool;
    // It describes what `execute` returns, which the code then does not see.
    const outputSchema = tool.toModelOutput ? undefined : tool.outputSchema;
    // The SDK gives this type to the tools that an MCP server lists.
    const isForeign = tool.type === "dynamic";
    this.shape = {
      inputSchema: toToolSchema(inputSchema, `the input schema of tool "${name}"`, isForeign),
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

  /** The code can pass whatever it gets on to the model, so it gets only what the model would. */
  async run(input: unknown, options: CallOptions, context: ToolContext): Promise<unknown> {
    const { tenant, idempotencyKey } = context;
    const output = await this.#execute(input, Object.assign({ tenant, idempotencyKey }, options));
    if (!this.#tool.toModelOutput) return output;
    let shown;
    try {
      shown = await this.#tool.toModelOutput({ toolCallId: options.toolCallId, input, output });
    } catch (error) {
      throw new CallbackFailure(error);
    }
    if (shown.type === "execution-denied") {
      throw new SealrunError("declined", shown.reason ?? "the call was denied");
    }
    // The SDK's own MCP tools leave `isError` out of what they show.
    if (shown.type.startsWith("error") || Object(output).isError === true) throw shown.value;
    return shown.value;
  }

  /** A tool that streams has its last value as its result. */
  async #execute(input: unknown, options: CallOptions): Promise<unknown> {
    const result: unknown = this.#tool.execute?.(input, options);
    if (!isStream(result)) return result;
    let last;
    for await (last of result) options.abortSignal?.throwIfAborted();
    return last;
  }
}
