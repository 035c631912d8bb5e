/// <reference lib="esnext.disposable" preserve="true" />
import "../plumbing/require-node.js";
import { type FlexibleSchema, jsonSchema, type Schema, type Tool, type ToolSet } from "ai";
import { CODE_INPUT, offerTools, SEARCH_TOOL } from "../code/offer.js";
import {
  checkResultChars,
  type CodeReport,
  DEFAULT_RESULT_CHARS,
  reportOf,
} from "../code/report.js";
import type { CodeResult } from "../code/result.js";
import { checkCellLimits } from "../config/settings.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { processWarning } from "../plumbing/terminal.js";
import type { ResumeOptions } from "../runner/resume.js";
import type { Runner, SessionOptions } from "../runner/runner.js";
import { createRuntime } from "../runtime/runtime.js";
import type { CodeOptions } from "../session/session.js";
import { checkHooks, TOOL_HOOKS, type Tools } from "../tools/tools.js";
import { type Approve, CodeCalls } from "./ai-calls.js";
import type { CallOptions } from "./ai-inner-tool.js";
import { type ModelOutput, toModelOutput } from "./ai-output.js";
import type { ToolApproval } from "./ai-tool-approval.js";

/** Tools of the AI SDK, and sealrun's own. */
type CodeTools = Readonly<Record<string, ToolSet[string] | Tools[string]>>;

export interface CodeToolOptions<Given extends CodeTools = ToolSet> extends Pick<
  SessionOptions & CodeOptions,
  "limits" | "tenant" | "onToolCall" | "onLog"
> {
  /** What the code can call. If they are too many to declare, the model searches for them. */
  tools: Given;
  /** The tools that are declared even then. */
  pinned?: readonly string[] | undefined;
  /** The model gets at most this much of a result, 24,000 by default. The application gets it all. */
  maxResultChars?: number | undefined;
  /**
   * Asked before each call that `toolApproval` does not deny, and only `true` lets the call go. Without
   * it, a call that needs a person is declined. With `journal`, `"pause"` leaves the call for `resume`.
   */
  approve?: Approve | undefined;
  /** The value that the SDK is given, or `{}` if there is none. This or `approve` is required. */
  toolApproval?: ToolApproval | undefined;
  /** For a `toolApproval` that reads it. */
  runtimeContext?: unknown;
  /** Names a new journal for each run, in which it is recorded so that it can pause and be resumed. */
  journal?: ((call: OuterOptions) => string) | undefined;
  /** A runtime or a host. By default, all code tools share one runtime with the default settings. */
  runtime?: Runner | undefined;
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
  toModelOutput(result: { output: CodeReport }): ModelOutput;
}

const OPTIONS = [
  "tools",
  "toolApproval",
  "runtimeContext",
  "runtime",
  "limits",
  "tenant",
  "journal",
  "pinned",
  "maxResultChars",
  "onLog",
  ...TOOL_HOOKS,
];

const NO_RULE = `the SDK's "toolApproval" does not see the calls that the code makes, so pass the same value here, or an "approve" function. If no call needs a person, pass "toolApproval: {}"`;

/** A backend may make a code tool for each request, which must not start workers for each. */
let sharedRuntime: Runner | undefined;

const APPLICATION_FAILED =
  "the application could not finish the code. Any calls that the code had made are not undone";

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
export function createCodeTool<Given extends CodeTools>(
  options: CodeToolOptions<Given>,
): CodeTool<SharedContext<Given>> {
  refuseUnknownOptions(options, OPTIONS);
  const { tools, limits, tenant, onToolCall, onLog, approve, journal, toolApproval, pinned } =
    options;
  const maxResultChars = checkResultChars(options.maxResultChars ?? DEFAULT_RESULT_CHARS);
  checkHooks({ onToolCall });
  checkCellLimits(limits);
  if (pinned !== undefined && !Array.isArray(pinned)) {
    throw new TypeError('"pinned" must be an array of tool names');
  }
  for (const [name, value] of Object.entries({ approve, journal, onLog })) {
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
  const calls = new CodeCalls(
    { toolApproval, tools, runtimeContext: options.runtimeContext },
    approve,
  );
  const isDynamic = Object.values(tools).some(
    (tool) => typeof Object(tool).description === "function",
  );
  function offerFor(context: unknown) {
    const described = calls.definitionsFor(context);
    const { description, search } = offerTools(described, pinned);
    return { description, tools: search ? { ...described, [SEARCH_TOOL]: search } : described };
  }
  const fixed = isDynamic ? undefined : offerFor(undefined);

  const runOptions = (outer: OuterOptions, canPause: boolean) => ({
    tools: (fixed ?? offerFor(outer.context)).tools,
    approve: calls.approverFor({ context: undefined, ...outer }, canPause),
    signal: outer.abortSignal,
    onToolCall,
    onLog,
  });

  async function execute({ code }: { code: string }, outer: OuterOptions) {
    try {
      const settings = { ...runOptions(outer, journal !== undefined), limits, tenant };
      const path = journal?.(outer);
      if (journal && typeof path !== "string") throw new TypeError('"journal" must return a name');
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

  return {
    description:
      fixed?.description ?? (({ context }: { context: unknown }) => offerFor(context).description),
    inputSchema: jsonSchema<{ code: string }>(CODE_INPUT, {
      validate(input) {
        const { code } = Object(input);
        if (typeof code === "string") return { success: true, value: { code } };
        return { success: false, error: new TypeError('"code" must be a string') };
      },
    }),
    execute,
    resume,
    toModelOutput: ({ output }) => toModelOutput(output, maxResultChars),
  };
}
