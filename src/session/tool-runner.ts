// Takes one cell's calls to its tools: check the input, ask for approval, run, and report.
import { messageOf } from "../contract/errors.js";
import type { JournaledCall, ToolCall, ToolSpec } from "./backend.js";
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
  hasStarted?: true;
}

export function decodeInput(inputJson: string | undefined, codec?: ValueCodec): unknown {
  const sent: unknown = inputJson === undefined ? undefined : JSON.parse(inputJson);
  return codec ? codec.decode(String(sent)) : sent;
}

export function encodeResult(result: unknown, codec?: ValueCodec): string {
  const sent = codec ? codec.encode(result, "the tool ran, but its result") : result;
  return JSON.stringify(sent) ?? "null";
}

export class ToolRunner {
  readonly specs: ToolSpec[];
  /** The tools that had not answered when the cell ended. */
  readonly unanswered = new Set<string>();
  /** The calls that wait for a person. */
  readonly paused: JournaledCall[] = [];
  readonly #definitions: Map<ToolSpec, ToolDefinition>;
  readonly #rules: ToolRules;
  readonly #open = new Map<ToolCall, OpenCall>();

  constructor(tools: Tools, rules: ToolRules) {
    this.#definitions = listTools(tools);
    this.specs = [...this.#definitions.keys()];
    this.#rules = rules;
  }

  get asksApproval(): boolean {
    return this.#rules.approvers.length > 0;
  }

  async call(call: ToolCall): Promise<void> {
    const open: OpenCall = { began: performance.now(), controller: new AbortController() };
    this.#open.set(call, open);
    let verdict: Verdict;
    try {
      verdict = await this.#attempt(call, open);
      if (!this.#open.has(call)) return;
      if (verdict.outcome === "returned") return this.#resolve(call, verdict);
      if (verdict.outcome === "paused") return this.#pause(call, open);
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
      callId: call.id,
      get signal() {
        return open.controller.signal;
      },
    };
    open.input = decodeInput(call.inputJson, codec);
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
        if (answer === "pause" && call.pause) return { outcome: "paused" };
        if (answer === "pause") {
          throw new TypeError('"approve" can pause only a run that has a journal');
        }
      } catch (error) {
        // One that throws because its signal aborted has not failed.
        if (!this.#open.has(call)) break;
        // A resume then asks about these calls again, and has no doubt to settle.
        for (const [each, { hasStarted }] of this.#open) if (!hasStarted) each.pause?.();
        this.#rules.fail(error);
      }
      return {
        outcome: "declined",
        error: new Error(`the call to tools.${toolKey(name)} was not approved`),
      };
    }
    // A cell that ended during those waits must have no further effect.
    if (!this.#open.has(call)) return { outcome: "cancelled" };
    open.hasStarted = true;
    return { outcome: "returned", result: await definition?.run(open.input, context) };
  }

  #pause(call: ToolCall, { input }: OpenCall): void {
    this.paused.push({ callId: call.id, name: call.tool.name, input });
    this.#close(call, { outcome: "paused" });
    call.pause?.();
  }

  #resolve(call: ToolCall, verdict: Verdict): void {
    const { codec } = this.#rules;
    const { result } = verdict;
    // Encoding a huge string only to refuse it would stall every other session.
    const isRefused = typeof result === "string" && call.refuseOversized?.(result.length);
    const json = isRefused ? "" : encodeResult(result, codec);
    this.#close(call, verdict);
    if (!isRefused) call.resolve(json);
  }

  #close(call: ToolCall, verdict: Verdict): void {
    const open = this.#open.get(call);
    if (!open) return;
    this.#open.delete(call);
    const durationMs = performance.now() - open.began;
    this.#rules.report({ name: call.tool.name, input: open.input, ...verdict, durationMs });
  }
}
