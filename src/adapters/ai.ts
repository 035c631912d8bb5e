/// <reference lib="esnext.disposable" preserve="true" />
import "../plumbing/require-node.js";
import { type FlexibleSchema, jsonSchema, type Schema, type Tool, type ToolSet } from "ai";
import type { CodeResult } from "../code/result.js";
import { CODE_INPUT, CODE_INSTRUCTIONS, type CodeReport, reportOf } from "../code/tool.js";
import { checkSettings } from "../config/settings.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { CellLimitsSchema } from "../contract/limits.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { processWarning } from "../plumbing/terminal.js";
import type { ResumeOptions } from "../runtime/resume.js";
import { createRuntime, type Runtime, type SessionOptions } from "../runtime/runtime.js";
import type { CellOptions } from "../session/cell-callbacks.js";
import {
  type ApprovalAnswer,
  type ApprovalContext,
  checkHooks,
  describeTools,
  TOOL_HOOKS,
  type ToolContext,
  type Tools,
} from "../tools/tools.js";
import { type CallOptions, InnerTool } from "./ai-inner-tool.js";
import { covers, statusOf, type ToolApproval } from "./ai-tool-approval.js";

export interface CodeToolOptions<Given extends ToolSet = ToolSet> extends Pick<
  SessionOptions,
  "limits" | "tenant" | "onToolCall"
> {
  /** The AI SDK tools that the code can call. */
  tools: Given;
  /**
   * Asked before each call that `toolApproval` does not deny, and only `true` lets the call go. Without
   * it, a call that needs a person is declined. With `journal`, `"pause"` leaves the call for `resume`.
   */
  approve?:
    | ((
        call: { name: string; input: unknown; needsApproval: boolean },
        context: ApprovalContext,
      ) => ApprovalAnswer | Promise<ApprovalAnswer>)
    | undefined;
  /** The value that the SDK is given, or `{}` if there is none. This or `approve` is required. */
  toolApproval?: ToolApproval | undefined;
  /** For a `toolApproval` that reads it. */
  runtimeContext?: unknown;
  /** Names a new file for each run, in which it is recorded so that it can pause and be resumed. */
  journal?: ((call: OuterOptions) => string) | undefined;
  /** Where the code runs. By default, all code tools share one runtime with the default settings. */
  runtime?: Runtime | undefined;
}

type OuterOptions<Context = unknown> = Omit<CallOptions, "context"> & { context?: Context };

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
  execute(input: { code: string }, options: OuterOptions<Context>): Promise<CodeReport>;
  /** Goes on with the run that a journal records. The tools get these options as they would `execute`'s. */
  resume(
    journal: string,
    options?: Partial<Pick<OuterOptions<Context>, "messages" | "context" | "abortSignal">> &
      Pick<ResumeOptions, "onDoubt">,
  ): Promise<CodeReport>;
  toModelOutput(result: { output: CodeReport }): { type: "text" | "error-text"; value: string };
}

const OPTIONS = [
  "tools",
  "toolApproval",
  "runtimeContext",
  "runtime",
  "limits",
  "tenant",
  "journal",
  ...TOOL_HOOKS,
];

const NO_RULE = `the SDK's "toolApproval" does not see the calls that the code makes, so pass the same value here, or an "approve" function. If no call needs a person, pass "toolApproval: {}"`;

/** A backend may make a code tool for each request, which must not start workers for each. */
let sharedRuntime: Runtime | undefined;

const APPLICATION_FAILED =
  "the application could not finish the code. Any calls that the code had made are not undone";

const PAUSE_NOTICE = `The code is paused until a person decides on the calls in "paused". It will then go on from there, so do not run it again.`;

const isPlainObject = (value: unknown): boolean =>
  Object.prototype.toString.call(value) === "[object Object]";

/** For `stopWhen`: the latest step has a run of the named code tool that waits for a person. */
export function hasPaused(toolName: string) {
  return ({
    steps,
  }: {
    steps: { toolResults: { toolName: string; output: unknown }[] }[];
  }): boolean =>
    (steps.at(-1)?.toolResults ?? []).some(
      (result) => result.toolName === toolName && Object(result.output).paused !== undefined,
    );
}

/** One AI SDK tool that runs the model's code, in which the given tools are functions. */
export function createCodeTool<Given extends ToolSet>(
  options: CodeToolOptions<Given>,
): CodeTool<SharedContext<Given>> {
  refuseUnknownOptions(options, OPTIONS);
  const { tools, limits, tenant, onToolCall, approve, journal, toolApproval } = options;
  const rule = { toolApproval, tools, runtimeContext: options.runtimeContext };
  checkHooks({ onToolCall });
  checkSettings(CellLimitsSchema, limits ?? {});
  for (const [name, value] of Object.entries({ approve, journal })) {
    if (value !== undefined && typeof value !== "function") {
      throw new TypeError(`"${name}" must be a function`);
    }
  }
  if (typeof tools !== "object" || tools === null || tools instanceof Map) {
    throw new TypeError('"tools" must be a plain object of AI SDK tools');
  }
  if (toolApproval === undefined && !approve) throw new TypeError(NO_RULE);
  const isRule = typeof toolApproval === "function" || isPlainObject(toolApproval ?? {});
  if (!isRule || toolApproval === null) {
    throw new TypeError('"toolApproval" must be a function, or a plain object of tool names');
  }
  const runtime = options.runtime ?? (sharedRuntime ??= createRuntime());
  const given = Object.entries(tools);
  const inner = given.map(([name, tool]) => [name, new InnerTool(name, tool)] as const);
  const [barred] =
    given.find(
      ([name, tool]) => !approve && tool.needsApproval === true && !covers(toolApproval, name),
    ) ?? [];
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

  function runOptions(outer: OuterOptions, canPause: boolean): Omit<CellOptions, "journal"> {
    // A call's signal is its own, so its approval and its run find the same options by that signal.
    const calls = new WeakMap<AbortSignal, CallOptions>();
    const byName = new Map(inner);
    const definitions: Tools = Object.fromEntries(
      inner.map(([name, tool]) => {
        function run(input: unknown, { signal }: ToolContext) {
          const approved = calls.get(signal);
          if (!approved) {
            throw new SealrunError("declined", `the call to "${name}" was not approved`);
          }
          return tool.run(input, approved);
        }
        return [name, { ...tool.schemas, run }];
      }),
    );
    return {
      tools: definitions,
      onToolCall,
      signal: outer.abortSignal,
      async approve({ name, input }, { signal, callId }) {
        const tool = byName.get(name);
        if (!tool) return false;
        try {
          const callOptions = await tool.optionsFor({ context: undefined, ...outer }, signal);
          const status = covers(toolApproval, name)
            ? await statusOf(rule, { name, input, context: outer.context }, callOptions)
            : undefined;
          if (status === "denied") return false;
          const needsApproval = status
            ? status === "user-approval"
            : await tool.needsApproval(input, callOptions);
          calls.set(signal, callOptions);
          if (!approve) return !needsApproval;
          const answer = await approve({ name, input, needsApproval }, { signal, callId });
          if (answer !== "pause" || canPause) return answer;
          throw new TypeError('"pause" needs the "journal" option');
        } catch (error) {
          // The SDK would show a thrown error to the model, in place of what the code has done so far.
          const warning = `the call to "${name}" was declined, as its approval failed: ${messageOf(error)}`;
          if (!signal.aborted) processWarning(warning);
          return false;
        }
      },
    };
  }

  async function execute({ code }: { code: string }, outer: OuterOptions) {
    const settings = { ...runOptions(outer, journal !== undefined), limits, tenant };
    try {
      const path = journal?.(outer);
      if (journal && typeof path !== "string") throw new TypeError('"journal" must return a path');
      return reportOf(await runtime.runCode(code, { ...settings, journal: path }));
    } catch (cause) {
      // The SDK shows a thrown error to the model, and this one is a callback's or names a file.
      processWarning(`a run of the code tool failed: ${messageOf(cause)}`);
      throw new SealrunError("host_failure", APPLICATION_FAILED, { cause });
    }
  }

  const resume: CodeTool<unknown>["resume"] = async (path, resumeOptions = {}) => {
    refuseUnknownOptions(resumeOptions, ["messages", "context", "abortSignal", "onDoubt"]);
    const { onDoubt, messages = [], ...rest } = resumeOptions;
    // Each inner call is given an id of its own.
    const settings = runOptions({ ...rest, messages, toolCallId: "" }, true);
    const own = { limits, onDoubt, codeOf: { tenant } };
    return reportOf(await runtime.resume<CodeResult>(path, { ...settings, ...own }));
  };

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
    resume,
    toModelOutput({ output }) {
      const value = JSON.stringify(output);
      if (output.paused) return { type: "text", value: `${PAUSE_NOTICE}\n${value}` };
      return { type: output.error ? "error-text" : "text", value };
    },
  };
}
