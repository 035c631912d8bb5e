// Takes one cell's calls to its tools: check the input, ask for approval, run, and report.
import type { JournaledCall, NoAnswer, ToolCall, ToolSpec } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { RULES } from "../contract/rules.js";
import { Turns } from "../plumbing/turns.js";
import type { Checking } from "../schema/threads.js";
import { checkInput } from "../schema/tool-schema.js";
import type { ValueRules } from "../values/codec.js";
import { type Decoded, decodeInput, encodeResult, TooLarge } from "../values/values.js";
import { fixInput } from "./checked-input.js";
import { CallbackFailure, failureMessage, isInDoubt, LostResult, UnsentCall } from "./failures.js";
import { idempotencyKey } from "./key.js";
import { checkResult } from "./result.js";
import { type CallSpan, startCallSpan } from "./spans.js";
import { type CallTally, declinedMessage, invalidMessage } from "./tally.js";
import {
  ALWAYS_CHECKED,
  type ApprovalContext,
  isReadOnly,
  listTools,
  mcpResultSchemaOf,
  type ToolCallReport,
  type ToolDefinition,
  type ToolHooks,
  type Tools,
} from "./tools.js";

type Verdict = Pick<ToolCallReport, "outcome" | "result" | "error">;

export interface RunnerOptions {
  approveHooks: NonNullable<ToolHooks["approve"]>[];
  report: (report: ToolCallReport) => void;
  /** Hears what a callback threw, and ends the cell. */
  fail: (error: unknown) => void;
  /** Set under `runCode`. */
  code?: ValueRules | undefined;
  /** What a framework calls the tools, in their order. */
  labels?: string[] | undefined;
  tenant: string | undefined;
  keyPrefix: string;
  tally: CallTally;
}

/** A call that waited this long for its checks asks again whether its run still has the journal. */
const CONFIRM_AFTER_MS = 1000;

interface OpenCall {
  began: number;
  controller: AbortController;
  span: CallSpan;
  sent?: Decoded;
  input?: unknown;
  hasStarted?: true;
}

export class ToolRunner {
  readonly specs: ToolSpec[];
  /** The tools that had not answered when the cell ended. */
  readonly unanswered = new Set<string>();
  /** The calls that wait for a person. */
  readonly paused: JournaledCall[] = [];
  /** Whether a tool was started, and the cell never got its answer. */
  hasDoubt = false;
  readonly #definitions: Map<ToolSpec, ToolDefinition>;
  readonly #options: RunnerOptions;
  readonly #open = new Map<ToolCall, OpenCall>();
  readonly #checkTurns = new Turns(1);
  /** A host takes a moment to end a cell, in which the cell must get no answer and have no effect. */
  #isStopped = false;

  constructor(tools: Tools, options: RunnerOptions) {
    this.#definitions = listTools(tools);
    this.specs = [...this.#definitions.keys()];
    this.#options = options;
  }

  get asksApproval(): boolean {
    return this.#options.approveHooks.length > 0;
  }

  async call(call: ToolCall): Promise<void> {
    const label = this.#options.labels?.[this.specs.indexOf(call.tool)];
    const span = startCallSpan(label ?? call.tool.name, call.id);
    const open: OpenCall = { began: performance.now(), controller: new AbortController(), span };
    this.#open.set(call, open);
    try {
      const attempt = () => this.#attempt(call, open);
      const verdict = await (span ? span.within(attempt) : attempt());
      if (verdict?.outcome === "returned") this.#resolve(call, verdict);
      else if (verdict?.outcome === "paused") this.#pause(call, open);
      else if (verdict) this.#reject(call, verdict);
    } catch (error) {
      this.#threw(call, open, error);
    }
  }

  cancel(call: ToolCall): void {
    const open = this.#open.get(call);
    if (!open) return;
    this.unanswered.add(call.tool.name);
    this.hasDoubt ||= open.hasStarted === true;
    this.#close(call, { outcome: "cancelled" });
    open.controller.abort();
  }

  /** The inputs of the calls that returned, and may have had an effect. */
  get done(): Record<string, unknown[]> {
    const { tally, code } = this.#options;
    const readOnly = this.specs.filter((spec) => isReadOnly(this.#definitions.get(spec)));
    const names = new Set(readOnly.map(({ name }) => name));
    return tally.done({ rules: "strict", code }, (name) => names.has(name));
  }

  /** For a cell that has been told to end. */
  stop(): void {
    this.#isStopped = true;
  }

  #mayGoOn(call: ToolCall): boolean {
    return this.#open.has(call) && !this.#isStopped;
  }

  /** Undefined if the cell ended first. */
  async #attempt(call: ToolCall, open: OpenCall): Promise<Verdict | undefined> {
    const definition = this.#definitions.get(call.tool);
    const { code, tenant, keyPrefix } = this.#options;
    // Node makes the signal on first use, which costs more than the rest of a quick call.
    const context = {
      callId: call.id,
      tenant,
      idempotencyKey: idempotencyKey(keyPrefix, call.id),
      get signal() {
        return open.controller.signal;
      },
    };
    open.sent = decodeInput(call.inputJson, { rules: call.rules, code });
    open.input = open.sent.value;
    const { checksSchemas } = RULES[call.rules];
    const isChecked = definition && (checksSchemas || code || ALWAYS_CHECKED in definition);
    const schema = isChecked && definition.inputSchema;
    if (schema || this.asksApproval) {
      const refusal = (await this.#check(call, open, schema)) ?? (await this.#ask(call, context));
      if (refusal) return refusal;
      if (performance.now() - open.began > CONFIRM_AFTER_MS) await call.confirm?.();
    }
    // A cell that ended during those waits must have no further effect.
    if (!this.#mayGoOn(call)) return undefined;
    open.hasStarted = true;
    const result: unknown = await definition?.run(open.input, context);
    const outputSchema = definition && (definition.outputSchema ?? mcpResultSchemaOf(definition));
    if (!checksSchemas || !outputSchema) return { outcome: "returned", result };
    const rules = { checking: this.#checking(open), mostBytes: call.mostResultBytes };
    return { outcome: "returned", result: await checkResult(outputSchema, result, rules) };
  }

  #checking({ controller }: OpenCall): Checking {
    return {
      turns: this.#checkTurns,
      get signal() {
        return controller.signal;
      },
    };
  }

  async #check(
    call: ToolCall,
    open: OpenCall,
    schema: ToolDefinition["inputSchema"] | false,
  ): Promise<Verdict | undefined> {
    const rules = { isClosed: RULES[call.rules].checksSchemas, checking: this.#checking(open) };
    let checked = schema ? await checkInput(schema, open.input, rules) : { value: open.input };
    if ("value" in checked && call.recordInput && this.#open.has(call)) {
      const values = { rules: call.rules, code: this.#options.code };
      checked = await fixInput(call, checked.value, values);
    }
    if ("value" in checked) return void (open.input = checked.value);
    const message = invalidMessage(call.tool.name, checked.fault);
    return { outcome: "invalid", error: new TypeError(message) };
  }

  async #ask(call: ToolCall, context: ApprovalContext): Promise<Verdict | undefined> {
    const { name } = call.tool;
    const annotations = this.#definitions.get(call.tool)?.annotations;
    for (const approve of this.#options.approveHooks) {
      if (!this.#mayGoOn(call)) break;
      try {
        const answer: unknown = await approve(
          {
            name,
            input: this.#open.get(call)?.input,
            ...(annotations && { annotations }),
            ...(call.needsPerson && { needsPerson: true }),
          },
          context,
        );
        if (answer === true) continue;
        if (answer === "pause" && call.pause) return { outcome: "paused" };
        if (answer === "pause") {
          throw new TypeError('"approve" can pause only a run that has a journal');
        }
      } catch (error) {
        this.#fail(call, error);
      }
      return { outcome: "declined", error: new SealrunError("declined", declinedMessage(name)) };
    }
    return undefined;
  }

  #fail(call: ToolCall, error: unknown): void {
    // A callback that throws because its signal aborted has not failed.
    if (!this.#open.has(call)) return;
    // A resume then asks about these calls again, and has no doubt to settle.
    for (const [each, { hasStarted }] of this.#open) if (!hasStarted) each.pause?.();
    this.#options.fail(error);
  }

  #threw(call: ToolCall, { sent }: OpenCall, error: unknown): void {
    if (error instanceof CallbackFailure) return this.#fail(call, error.cause);
    const verdict = { outcome: sent ? "threw" : "invalid", error } as const;
    if (error instanceof TooLarge) {
      return this.#abandon(call, verdict, sent ? "result-too-large" : "input-too-large");
    }
    if (isInDoubt(error) && RULES[call.rules].keepsDoubt) {
      this.#abandon(call, verdict, error instanceof UnsentCall ? "unsent" : "lost");
    } else if (error instanceof LostResult) {
      this.#resolve(call, { outcome: "returned", result: error.standIn });
    } else this.#reject(call, verdict);
  }

  #pause(call: ToolCall, { input }: OpenCall): void {
    if (!this.#open.has(call)) return;
    this.paused.push({ callId: call.id, name: call.tool.name, input });
    this.#close(call, { outcome: "paused" });
    call.pause?.();
  }

  /** Throws if the result cannot cross. */
  #resolve(call: ToolCall, verdict: Verdict): void {
    if (!this.#open.has(call)) return;
    const values = { rules: call.rules, code: this.#options.code };
    try {
      const json = encodeResult(verdict.result, values, call.mostResultBytes);
      if (this.#close(call, verdict)) call.resolve(json);
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
      this.#abandon(call, verdict, "result-too-large");
    }
  }

  #reject(call: ToolCall, verdict: Verdict): void {
    if (this.#close(call, verdict)) call.reject(failureMessage(verdict.error));
  }

  #abandon(call: ToolCall, verdict: Verdict, why: NoAnswer): void {
    if (!this.#close(call, verdict)) return;
    this.hasDoubt ||= why === "lost" || why === "result-too-large";
    this.#isStopped = RULES[call.rules].keepsDoubt;
    // A resume then makes the call, and has no doubt to settle.
    if (why === "unsent") call.pause?.();
    call.abandon(why, why.endsWith("too-large") ? undefined : failureMessage(verdict.error));
  }

  /** Returns whether the cell may be told. */
  #close(call: ToolCall, verdict: Verdict): boolean {
    const open = this.#open.get(call);
    if (!open) return false;
    this.#open.delete(call);
    open.sent?.[Symbol.dispose]();
    const outcome = Object(verdict.result).isError === true ? "isError" : verdict.outcome;
    this.#options.tally.add(call.tool.name, outcome, call.inputJson);
    open.span?.end(outcome, outcome !== "returned" && outcome !== "paused");
    const durationMs = performance.now() - open.began;
    this.#options.report({ name: call.tool.name, input: open.input, ...verdict, durationMs });
    return !this.#isStopped;
  }
}
