// What a session is underneath: the operations that the local runtime and every remote host share.
// Payloads stay JSON text here, so nothing between the wire and the isolate re-encodes them.
import type { Category } from "../contract/categories.js";
import type { ErrorCode } from "../contract/errors.js";
import type { RuleSet } from "../contract/rules.js";
import type { Attestation } from "../seal/attestation.js";
import type { Reference } from "../seal/reference.js";
import type { Dialect } from "./code-protocol.js";

export type Mode = "raw" | "reference";

export const IMAGE_DETAILS = ["auto", "low", "high", "original"] as const;

export type OutputItem =
  | { type: "text"; text: string }
  | { type: "image"; url: string; detail: (typeof IMAGE_DETAILS)[number] }
  | { type: "audio"; url: string };

interface Observed {
  cellId: string;
  /** What the cell has emitted since the previous outcome. */
  output: OutputItem[];
}

/** What one cell used. None of it is attested. */
export interface Usage {
  /** The time that its own thread spent computing. */
  cpuMs: number;
  /** From when it got a worker to its end. */
  wallMs: number;
  /** From its request until it got a worker. */
  queueMs: number;
  /** The most that it added to its isolate's heap, with its array buffers and its garbage. */
  peakHeapBytes: number;
}

/** One whose approval of a program was verified. */
export interface Approver {
  /** The principal. The approval only claims it, among those that `allowed_signers` lets the key use. */
  by: string;
  /** Of the key, as `ssh-keygen -l` prints it. */
  fingerprint: string;
}

/** One whose decision of a call was verified. */
export interface Decider extends Approver {
  callId: number;
  answer: "yes" | "no";
}

/** A signed statement of one run, as a DSSE envelope. Its JSON is what a receipt's file holds. */
export interface Receipt {
  payloadType: string;
  /** The statement's JSON, in base64. */
  payload: string;
  signatures: { keyid: string; sig: string }[];
}

/** The secret of each salted digest in a receipt. Whoever has one can test guesses at that value. */
export type Salts = Record<"input" | "store" | "output" | "target", string>;

export interface ReceiptRequest {
  /** Goes into the receipt, so that an older one cannot pass for this run's. */
  nonce?: string | undefined;
}

export interface Ending {
  category: Category;
  /** Present unless the category is `completed`. For a reference it is the category. */
  error?: string;
  /** Present for a reference. */
  attestation?: Attestation | undefined;
  /** A remote host sends it only for `runCode`, since Codex's protocols have no place for it. */
  usage?: Usage;
  /**
   * Why the cell's worker or a call failed, which strict rule a reference broke, or why approvals
   * could not be checked. It holds nothing of the program's own, and a host never sends it.
   */
  cause?: string | undefined;
  /** Why a program's approvals, grants or input were refused. It may quote them, and a host never sends it. */
  reason?: string | undefined;
  /** Present if a reference may have left something half done, such as a call that was still open. */
  effects?: "unknown" | undefined;
  /** What the kernel enforced, if a reference reached a worker. A host never sends it. */
  confinement?: { seccomp: boolean; landlock: boolean } | undefined;
  /** Present for a program if this runtime has `approvers`. A host never sends it. */
  approvers?: Approver[] | undefined;
  /** Present if a call of the run, or of one that it resumes, was decided by a key. A host never sends it. */
  deciders?: Decider[] | undefined;
  /** The calls that wait for a person, if the run was cancelled for them. */
  paused?: JournaledCall[];
  /** Present if the run asked for one, unless it ended before a runtime had taken it on. */
  receipt?: Receipt;
  /** Present with the receipt, for its owner alone. */
  salts?: Salts;
  /** Present if the run has a journal or a receipt, which hold the same id. */
  runId?: string;
}

export interface Rejection {
  code: ErrorCode;
  message: string;
}

/** What an ending tells its session, and not the session's user. */
export interface SessionEnding extends Ending {
  /** Nothing ran, because the journal that it named could not be had. The run rejects with this. */
  rejection?: Rejection | undefined;
  /** The tool of each call that a decider refused, which its session therefore never saw. */
  declined?: string[] | undefined;
  /** Each key and its JSON, if the request has `returnsStore`. */
  store?: [key: string, json: string][] | undefined;
}

/** What one observation of a cell saw. A `missing` cell never existed, or was already collected. */
export type Outcome =
  | (Observed & { state: "yielded" | "missing" })
  | (Observed & { state: "ended" } & SessionEnding);

export interface ShownTool {
  /** The name under `tools`, before it is made an identifier. */
  name: string;
  description: string;
  signature?: string | undefined;
}

export interface ToolSpec extends ShownTool {
  /** A journal's run had this tool, and this run does not. */
  isStandIn?: true;
  /** Opaque to the runtime: how a wire protocol identifies the tool. */
  wireName: { name: string; namespace?: string | undefined };
  kind: "function" | "freeform";
}

/** One call of a run that has a journal. */
export interface JournaledCall {
  callId: number;
  name: string;
  input: unknown;
}

export interface Answer {
  outcome: "returned" | "returned-mcp" | "failed";
  /** JSON, or the message of a failure. */
  text: string;
}

/** Why a call has no answer that its cell could be given. */
export const NO_ANSWERS = ["lost", "unsent", "input-too-large", "result-too-large"] as const;

export type NoAnswer = (typeof NO_ANSWERS)[number];

/** What a schema made of a call's input, as a journal's `checked` line holds it. */
export interface CheckedInput {
  json?: string | undefined;
  serialized?: string | undefined;
  opaque?: { path: string[]; json: string }[] | undefined;
}

export interface ToolCall {
  /** Counted from 1 in each cell. */
  readonly id: number;
  readonly tool: ToolSpec;
  readonly inputJson: string | undefined;
  readonly rules: RuleSet;
  readonly mostResultBytes: number;
  /** Whichever of these three comes first counts. None does anything after cancellation. */
  resolve(resultJson: string, isMcpResult?: boolean): void;
  reject(message: string): void;
  /** Ends the cell. */
  abandon(why: NoAnswer, detail?: string): void;
  /** Present if the run has a journal, as is `confirm`. Resolves to an earlier record, if it has one. */
  recordInput?(checked: CheckedInput): Promise<CheckedInput | undefined>;
  /** Resolves once it is known that no other run has taken the journal over. */
  confirm?(): Promise<void>;
  /** Present if the run can be resumed. Says that the tool was not started, and waits for a person. */
  pause?(): void;
  isPaused?: true;
  /** The program's grants ask for a person, and `approve` speaks for that person. */
  needsPerson?: boolean | undefined;
}

/** Hears from one cell. `started` comes first and `closed` last. No method may throw. */
export interface CellDelegate {
  started(cellId: string): void;
  callTool(call: ToolCall): void;
  cancelTool(call: ToolCall): void;
  notify(text: string): void;
  /** While this is pending, a cell that floods it with calls or notifications is held up. */
  drained?(): Promise<unknown> | undefined;
  closed(): void;
}

export interface YieldPolicy {
  /** How long to observe before yielding. */
  yieldMs: number;
  /** Yield soon after there is output. */
  isStreaming?: boolean;
}

/** The part of a request for which Codex's protocols have no place. */
export interface RunExtras {
  /** The name of a new journal. */
  journal?: string | undefined;
  /** What the keys of its calls start with, for the journal to keep. */
  keyPrefix?: string | undefined;
  /** Whether a hook decides the cell's calls. A resume must then have one too. */
  asksApproval?: boolean | undefined;
  returnsStore?: boolean | undefined;
}

export interface CellRequest extends YieldPolicy, RunExtras {
  /** Source text in a raw session, a reference's JSON text in a reference session. */
  text: string;
  tools: readonly ToolSpec[];
  /** Set by `runCode`: the program is a model's text, in a raw session. */
  code?: { dialect?: Dialect | undefined } | undefined;
  /** Only for a reference, and only if the backend gives receipts. */
  wantsReceipt?: ReceiptRequest | undefined;
  /** How many cells wait for this one, one through another's tool. Only a local runtime knows. */
  depth?: number | undefined;
  /** A client gives up reaching its host, and rejects with the reason. It does not end a cell. */
  signal?: AbortSignal | undefined;
  /** The operator's name for the program, for its evidence. */
  pinName?: string | undefined;
  /** What `load("input")` gives this cell alone, in place of the store's. For a local session. */
  inputJson?: string | undefined;
}

export interface SessionBackend {
  readonly tenant?: string | undefined;
  readonly mode: Mode;
  /** Whether its cells run in this process's own runtime, and so have a `usage`. */
  readonly isLocal?: boolean;
  readonly givesReceipts?: boolean;
  execute(request: CellRequest, delegate: CellDelegate): Promise<Outcome>;
  wait(cellId: string, policy: YieldPolicy): Promise<Outcome>;
  terminate(cellId: string): Promise<Outcome>;
  close(): Promise<void>;
}

/** All that a model is told of a refusal, beyond its category: what to mend in its input. */
export const inputFaultOf = ({ category, reason }: Ending): string | undefined =>
  category === "input_refused" ? reason : undefined;

export function missingCell(cellId: string): Outcome {
  return { state: "missing", cellId, output: [] };
}

/** Text stays as it is, so that the strict parser sees every repeated key. */
export function referenceText(reference: Reference | string): string {
  return typeof reference === "string" ? reference : (JSON.stringify(reference) ?? "");
}
