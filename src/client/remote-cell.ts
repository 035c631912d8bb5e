// Keeps the delegate's contract for one cell, in whatever order the host's messages arrive.
import type {
  CellDelegate,
  Mode,
  NoAnswer,
  OutputItem,
  ReceiptRequest,
  ToolCall,
  ToolSpec,
} from "../backend/backend.js";
import { messageOf } from "../contract/errors.js";
import { RULES, ruleSetOf } from "../contract/rules.js";
import { ProtocolError } from "../protocol/errors.js";
import { MAX_MESSAGE_BYTES } from "../protocol/framing.js";
import type { Question, QuestionAnswer } from "../protocol/questions.js";
import { wellFormedJson } from "../protocol/well-formed.js";

const TOO_LARGE: Partial<Record<NoAnswer, string>> = {
  "input-too-large": "the tool's input would take too much of the application's memory",
  "result-too-large": `the tool's result cannot be sent: it exceeds ${MAX_MESSAGE_BYTES} bytes`,
};

export interface Invocation {
  /** Unique in the cell. */
  key: string;
  /** `tool-1`, `tool-2` and so on. */
  runtimeId: string;
  name: string;
  namespace: string | undefined;
  inputJson: string | undefined;
  /** Throws if the result cannot be sent. */
  resolve(resultJson: string, isMcpResult: boolean): void;
  reject(message: string): void;
  abandon(why: NoAnswer): void;
}

/** What a cell's program is. `code` is a model's text, which runs in a raw session. */
export type CellKind = Mode | "code";

export class RemoteCell {
  readonly kind: CellKind;
  readonly text: string;
  readonly tools: readonly ToolSpec[];
  wantsReceipt: ReceiptRequest | undefined;
  /** The JSON of its `RunExtras`. */
  extras: string | undefined;
  /** Present if the cell has a journal. It resolves to nothing if the call is no longer open. */
  askHost: ((question: Question) => Promise<QuestionAnswer | undefined>) | undefined;
  /** Whatever ends the cell waits for this, or over gRPC it could overtake a pause. */
  pausing: Promise<unknown> | undefined;
  /** The output of its earlier outcomes, kept only to check a receipt. */
  readonly yielded: OutputItem[] = [];
  isTerminated = false;
  id: string | undefined;
  readonly #delegate: CellDelegate;
  readonly #calls = new Map<string, ToolCall>();
  readonly #started = Promise.withResolvers<string | undefined>();
  readonly #closed = Promise.withResolvers<void>();
  /** What overtook `started`. */
  #early: (() => void)[] = [];
  #isClosed = false;

  constructor(kind: CellKind, text: string, tools: readonly ToolSpec[], delegate: CellDelegate) {
    this.kind = kind;
    this.text = text;
    this.tools = tools;
    this.#delegate = delegate;
  }

  /** The cell's id, or `undefined` if it never started. */
  get started(): Promise<string | undefined> {
    return this.#started.promise;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  start(id: string): void {
    if (this.#isClosed) return;
    if (this.id !== undefined) throw new ProtocolError("a cell started twice");
    this.id = id;
    this.#started.resolve(id);
    this.#delegate.started(id);
    for (const event of this.#early.splice(0)) this.#inOrder(event);
  }

  invoke(invocation: Invocation): void {
    this.#inOrder(() => this.#call(invocation));
  }

  cancel(key: string): void {
    this.#inOrder(() => {
      const call = this.#calls.get(key);
      if (call && this.#calls.delete(key)) this.#delegate.cancelTool(call);
    });
  }

  notify(text: string): void {
    this.#inOrder(() => this.#delegate.notify(text));
  }

  /** The host has said its last about this cell. */
  close(): void {
    this.#inOrder(() => this.abandon());
  }

  /** Closes at once. A delegate that never heard `started` hears nothing. */
  abandon(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#early = [];
    const calls = [...this.#calls.values()];
    this.#calls.clear();
    for (const call of calls) this.#delegate.cancelTool(call);
    if (this.id !== undefined) this.#delegate.closed();
    this.#started.resolve(undefined);
    this.#closed.resolve();
  }

  #inOrder(event: () => void): void {
    if (this.#isClosed) return;
    if (this.id === undefined) this.#early.push(event);
    else event();
  }

  #call(invocation: Invocation): void {
    const { key, name, namespace, inputJson } = invocation;
    const tool = this.tools.find(
      ({ wireName }) => wireName.name.toWellFormed() === name && wireName.namespace === namespace,
    );
    if (!tool) return invocation.reject("the cell was not given this tool");
    const rules = ruleSetOf(this.kind);
    const call: ToolCall = {
      id: Number(invocation.runtimeId.slice("tool-".length)),
      tool,
      inputJson,
      rules,
      mostResultBytes: MAX_MESSAGE_BYTES,
      abandon: (why) => {
        if (!this.#calls.delete(key)) return;
        // Codex's own host has no word for this.
        if (!RULES[rules].keepsDoubt) invocation.reject(TOO_LARGE[why] ?? why);
        else if (this.pausing) void this.pausing.then(() => invocation.abandon(why));
        else invocation.abandon(why);
      },
      resolve: (resultJson, isMcpResult = false) => {
        if (!this.#calls.delete(key)) return;
        try {
          invocation.resolve(wellFormedJson(resultJson), isMcpResult);
        } catch (error) {
          invocation.reject(`the tool's result cannot be sent: ${messageOf(error)}`);
        }
      },
      reject: (message) => {
        if (this.#calls.delete(key)) invocation.reject(message.toWellFormed());
      },
    };
    this.#addJournalSteps(call);
    this.#calls.set(key, call);
    this.#delegate.callTool(call);
  }

  #addJournalSteps(call: ToolCall): void {
    const { askHost, id: cellId = "" } = this;
    if (!askHost) return;
    const ofCall = { cellId, callId: call.id };
    // A call that is no longer open must not go on. Its cancellation is on the way.
    const whileOpen = async (question: Question): Promise<QuestionAnswer> =>
      (await askHost(question)) ?? new Promise(() => {});
    call.recordInput = async (input) => {
      const { earlier, needsPerson } = await whileOpen({ type: "checked", ...ofCall, input });
      call.needsPerson = needsPerson;
      return earlier;
    };
    call.confirm = () => whileOpen({ type: "confirm", ...ofCall }).then(() => {});
    call.pause = () => {
      this.pausing = Promise.all([this.pausing, askHost({ type: "pause", ...ofCall })]);
    };
  }
}
