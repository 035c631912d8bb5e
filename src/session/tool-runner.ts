// Takes one cell's calls to its tools: check the input, ask for approval, run, and report.
import { messageOf } from "../contract/errors.js";
import type { ToolCall, ToolSpec } from "./backend.js";
import { toolKey } from "./tool-key.js";
import { checkInput } from "./tool-schema.js";
import {
  ALWAYS_CHECKED,
  listTools,
  type ToolCallReport,
  type ToolDefinition,
  type ToolHooks,
  type Tools,
} from "./tools.js";
import type { ValueCodec } from "./value-codec.js";

type Verdict = Pick<ToolCallReport, "outcome" | "result" | "error">;

export interface ToolRules {
  approvers: NonNullable<ToolHooks["approve"]>[];
  report: (report: ToolCallReport) => void;
  /** Hears what an approver threw, which is the application's to see and not the program's. */
  fail: (error: unknown) => void;
  /** Set under `runCode`, where every schema is checked, and values cross as the codec's text. */
  codec?: ValueCodec | undefined;
}

interface OpenCall {
  began: number;
  controller: AbortController;
  input?: unknown;
}

export class ToolRunner {
  readonly specs: ToolSpec[];
  /** The tools that had not answered when the cell ended. */
  readonly unanswered = new Set<string>();
  readonly #definitions: Map<ToolSpec, ToolDefinition>;
  readonly #rules: ToolRules;
  readonly #open = new Map<ToolCall, OpenCall>();

  constructor(tools: Tools, rules: ToolRules) {
    this.#definitions = listTools(tools);
    this.specs = [...this.#definitions.keys()];
    this.#rules = rules;
  }

  async call(call: ToolCall): Promise<void> {
    const open: OpenCall = { began: performance.now(), controller: new AbortController() };
    this.#open.set(call, open);
    let verdict: Verdict;
    try {
      verdict = await this.#attempt(call, open);
      if (!this.#open.has(call)) return;
      if (verdict.outcome === "returned") return this.#resolve(call, verdict);
    } catch (error) {
      verdict = { outcome: "threw", error };
    }
    this.#close(call, verdict);
    // Some libraries throw a plain object with a message.
    const { message } = this.#rules.codec ? Object(verdict.error) : { message: undefined };
    call.reject(typeof message === "string" ? message : messageOf(verdict.error));
  }

  cancel(call: ToolCall): void {
    const open = this.#open.get(call);
    if (!open) return;
    this.unanswered.add(call.tool.name);
    this.#close(call, { outcome: "cancelled" });
    open.controller.abort();
  }

  async #attempt(call: ToolCall, open: OpenCall): Promise<Verdict> {
    const { codec, approvers } = this.#rules;
    const { name } = call.tool;
    const definition = this.#definitions.get(call.tool);
    // Node makes the signal on first use, which costs more than the rest of a quick call.
    const context = {
      get signal() {
        return open.controller.signal;
      },
    };
    const sent: unknown = call.inputJson === undefined ? undefined : JSON.parse(call.inputJson);
    open.input = codec ? codec.decode(String(sent)) : sent;
    if (definition?.inputSchema && (codec || ALWAYS_CHECKED in definition)) {
      const checked = await checkInput(definition.inputSchema, open.input);
      if ("fault" in checked) {
        return {
          outcome: "invalid",
          error: new TypeError(`invalid input for tools.${toolKey(name)}: ${checked.fault}`),
        };
      }
      open.input = checked.value;
    }
    for (const approve of approvers) {
      if (!this.#open.has(call)) break;
      try {
        const answer: unknown = await approve({ name, input: open.input }, context);
        if (answer === true) continue;
      } catch (error) {
        // One that throws because its signal aborted has not failed.
        if (this.#open.has(call)) this.#rules.fail(error);
      }
      return {
        outcome: "declined",
        error: new Error(`the call to tools.${toolKey(name)} was not approved`),
      };
    }
    // A cell that ended during those waits must have no further effect.
    if (!this.#open.has(call)) return { outcome: "cancelled" };
    return { outcome: "returned", result: await definition?.run(open.input, context) };
  }

  #resolve(call: ToolCall, verdict: Verdict): void {
    const { codec } = this.#rules;
    const { result } = verdict;
    // Encoding a huge string only to refuse it would stall every other session.
    const isRefused = typeof result === "string" && call.refuseOversized?.(result.length);
    const json = isRefused
      ? ""
      : JSON.stringify(codec ? codec.encode(result, "the tool ran, but its result") : result);
    this.#close(call, verdict);
    if (!isRefused) call.resolve(json ?? "null");
  }

  #close(call: ToolCall, verdict: Verdict): void {
    const open = this.#open.get(call);
    if (!open) return;
    this.#open.delete(call);
    const durationMs = performance.now() - open.began;
    this.#rules.report({ name: call.tool.name, input: open.input, ...verdict, durationMs });
  }
}
