// One cell's tool calls, from the program's request to the answer or cancellation.
import type {
  Answer,
  CellDelegate,
  Ending,
  NoAnswer,
  ToolCall,
  ToolSpec,
} from "../../backend/backend.js";
import type { LimitName } from "../../backend/limit-endings.js";
import type { CellLimits } from "../../contract/limits.js";
import type { RuleSet } from "../../contract/rules.js";
import { type Message, ToWorker } from "../../ipc/messages.js";
import type { CellJournal } from "../../journal/cell-journal.js";
import { visibleLine } from "../../plumbing/terminal.js";
import { toolKey } from "../../tools/key.js";
import type { Counters } from "../counters.js";
import type { RequestListener } from "../feed/feed.js";
import { heapBytes, type MemoryAccount } from "../memory-budget.js";

const TOO_MANY = "code-mode session has too many pending delegate calls";
const MAX_DETAIL_LENGTH = 500;

const KIND_OF = {
  returned: ToWorker.toolResult,
  "returned-mcp": ToWorker.mcpResult,
  failed: ToWorker.toolError,
} as const;

interface Context {
  rules: RuleSet;
  journal: CellJournal | undefined;
  /** A model's code keeps to `openToolCalls` by itself, so its session's other cells do not count. */
  isCode: boolean | undefined;
  tools: readonly ToolSpec[];
  limits: CellLimits;
  delegate: CellDelegate;
  listener: Required<RequestListener>;
  memory: MemoryAccount;
  /** Shared by the cells of a session. */
  session: { openCalls: number; readonly counters?: Counters };
  send(kind: number, id: number, text: string): void;
  exceed(limit: LimitName): void;
  stop(ending: Ending): void;
}

export class OpenCalls {
  readonly #context: Context;
  /** Each call's input size. */
  readonly #open = new Map<ToolCall, number>();
  /** Those that a journal has not let through. The delegate knows nothing of them. */
  readonly #unstarted = new WeakSet<ToolCall>();
  #inputBytes = 0;
  #lastId = 0;
  #hasLostResult = false;

  constructor(context: Context) {
    this.#context = context;
  }

  open({ number, text, textBytes }: Message): void {
    const context = this.#context;
    const { limits, session, journal } = context;
    const id = ++this.#lastId;
    const tool = context.tools[number];
    if (!tool) throw new RangeError("it called a tool that does not exist");
    if (id > limits.toolCalls) return context.exceed("toolCalls");
    // This rejection depends on timing, so a journal records it like any other answer.
    const isOneTooMany =
      (context.isCode ? this.#open.size : session.openCalls) >= limits.openToolCalls;
    if (isOneTooMany && !journal) return context.send(ToWorker.toolError, id, TOO_MANY);
    if (this.#inputBytes + textBytes > limits.toolInputBytes) {
      return context.exceed("toolInputBytes");
    }
    if (!context.memory.tryAdd(heapBytes(text.length, textBytes))) {
      return context.exceed("totalMemoryMb");
    }

    const call: ToolCall = {
      id,
      tool,
      inputJson: text === "" ? undefined : text,
      rules: context.rules,
      mostResultBytes: limits.toolResultBytes,
      resolve: (json, isMcpResult) =>
        this.#answer(call, { outcome: isMcpResult ? "returned-mcp" : "returned", text: json }),
      abandon: (why, detail) => this.#abandon(call, why, detail),
      reject: (message) => this.#answer(call, { outcome: "failed", text: message }),
    };
    this.#open.set(call, textBytes);
    this.#inputBytes += textBytes;
    session.openCalls++;
    context.listener.toolCalled(call);
    if (!journal) return this.#start(call);
    this.#unstarted.add(call);
    journal.gate(call, () => (isOneTooMany ? call.reject(TOO_MANY) : this.#start(call)));
  }

  #start(call: ToolCall): void {
    const { session, delegate } = this.#context;
    if (!this.#open.has(call)) return;
    this.#unstarted.delete(call);
    if (session.counters) session.counters.toolCalls++;
    delegate.callTool(call);
  }

  /** Whether a tool may have acted, with no result to say so. */
  get hasDoubt(): boolean {
    const isStarted = (call: ToolCall) => !this.#unstarted.has(call) && !call.isPaused;
    return this.#hasLostResult || this.#open.keys().some(isStarted);
  }

  cancelAll(): void {
    this.#hasLostResult = this.hasDoubt;
    for (const call of this.#open.keys()) {
      this.#close(call);
      if (!this.#unstarted.has(call)) this.#context.delegate.cancelTool(call);
    }
  }

  #answer(call: ToolCall, answer: Answer): void {
    const { outcome, text } = answer;
    const bytes = Buffer.byteLength(text);
    if (bytes > call.mostResultBytes) return this.#abandon(call, "result-too-large");
    if (!this.#close(call)) return;
    if (bytes > this.#context.limits.memoryMb * 2 ** 20) return this.#context.exceed("memoryMb");
    this.#context.listener.toolAnswered(call, answer);
    this.#context.send(KIND_OF[outcome], call.id, text);
  }

  #abandon(call: ToolCall, why: NoAnswer, detail?: string): void {
    const context = this.#context;
    if (!this.#close(call)) return;
    if (why === "input-too-large") return context.exceed("totalMemoryMb");
    this.#hasLostResult ||= why !== "unsent";
    if (why === "result-too-large") return context.exceed("toolResultBytes");
    const fate = why === "unsent" ? "was not sent" : "has no result and may have happened";
    const lost = `call ${call.id}, to tools.${toolKey(call.tool.name)}, ${fate}`;
    const cause =
      detail === undefined
        ? lost
        : `${lost}: ${visibleLine(detail.slice(0, MAX_DETAIL_LENGTH).replace(/\s+/g, " "))}`;
    context.stop({ category: "host_failure", error: cause, cause });
  }

  #close(call: ToolCall): boolean {
    const inputBytes = this.#open.get(call);
    if (inputBytes === undefined) return false;
    this.#open.delete(call);
    this.#inputBytes -= inputBytes;
    this.#context.memory.add(-heapBytes(call.inputJson?.length ?? 0, inputBytes));
    this.#context.session.openCalls--;
    return true;
  }
}
