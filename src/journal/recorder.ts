// Writes the journal of a live run. No tool starts until its call is on disk.
import { setupOf } from "../admission/admit.js";
import type { Answer, CheckedInput, Ending, OutputItem, ToolCall } from "../backend/backend.js";
import { cellLimitsIn } from "../contract/limits.js";
import { VERSION } from "../generated/build.js";
import { FromWorker, type JournalSetup, type Message, type TimingReply } from "../ipc/messages.js";
import { declinedMessage } from "../tools/tally.js";
import { type CellJournal, giveAnswer, type JournalSource, type Region } from "./cell-journal.js";
import { ConsentGate } from "./consent.js";
import type { Amendment } from "./history.js";
import { JOURNAL_VERSION, type LineOf } from "./lines.js";
import { OutputDigest } from "./output-digest.js";
import { FILES } from "./stores/files.js";
import type { JournalStore } from "./stores/store.js";
import { JournalWriter } from "./writer.js";

/** Timing is written before the next call, or once there is this much of it. */
const TIMING_LINE_LENGTH = 65_536;
/** After one call is paused, the program has this long to make those that belong with it. */
const PAUSE_DELAY_MS = 20;

const LIVE: TimingReply = { isLive: true, answers: 0, timing: null };

export interface RecordOptions extends Pick<LineOf<"start">, "codex"> {
  /** Files, by default. */
  journals?: JournalStore;
  /** Given the run's id. */
  name: (runId: string) => string;
  /** Such a journal holds the whole store. Any other holds only the keys that are read. */
  isResumable: boolean;
}

/** ICU reads these variables in this order. */
export function currentRegion(): Region {
  const { TZ, LC_ALL, LC_MESSAGES, LANG } = process.env;
  return {
    timeZone: TZ ?? new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC",
    locale: LC_ALL ?? LC_MESSAGES ?? LANG ?? "C",
  };
}

/** What a journal's first line fixes of its cell's world. */
export function worldOf(
  { version, seed, time, timeZone, locale }: LineOf<"start">,
  mode: JournalSetup["mode"],
): Pick<CellJournal, "setup" | "region"> {
  const isVersion1 = version !== JOURNAL_VERSION;
  return {
    setup: { seed, startedAt: Date.parse(time), mode, isVersion1 },
    region: { timeZone, locale },
  };
}

export function recordTo(options: RecordOptions): JournalSource {
  const { journals = FILES, name, isResumable, codex } = options;
  const open: JournalSource["open"] = ({ mode, request, terms, tenant, store }) => {
    const start: LineOf<"start"> = {
      type: "start",
      version: JOURNAL_VERSION,
      runId: crypto.randomUUID(),
      time: new Date().toISOString(),
      kind: request.code ? "code" : mode,
      program: request.text,
      ...setupOf(terms),
      limits: cellLimitsIn(terms.limits),
      tenant,
      asksApproval: request.asksApproval ?? false,
      keyPrefix: request.keyPrefix,
      store: isResumable ? store.entries() : undefined,
      codex,
      seed: Buffer.from(crypto.getRandomValues(new Uint8Array(32))).toString("hex"),
      ...currentRegion(),
      sealrunVersion: VERSION,
      nodeVersion: process.versions.node,
    };
    const writer = JournalWriter.create(journals, name(start.runId), start);
    return new Recorder(writer, start, new ConsentGate(start, start.asksApproval));
  };
  return { open, canPause: isResumable };
}

export class Recorder implements CellJournal {
  readonly runId: string;
  readonly setup: JournalSetup;
  readonly region: Region;
  readonly #writer: JournalWriter;
  readonly #start: LineOf<"start">;
  readonly #consent: ConsentGate;
  readonly #startedAt: number;
  readonly #output: OutputDigest;
  /** The calls that are neither answered nor paused. */
  readonly #running = new Set<ToolCall>();
  readonly #byOperator = new WeakSet<ToolCall>();
  #stop: (ending: Ending) => void = () => {};
  /** Each is delivered once no call is running, since it may end the program. */
  #refusals: (() => void)[] = [];
  #answers: number;
  /** How many of those the program had taken, if it has said so for its next call. */
  #answersTaken = Infinity;
  #steps = "";
  #clock = "";
  #isPauseDue = false;
  #pauseTimer: NodeJS.Timeout | undefined;

  constructor(
    writer: JournalWriter,
    start: LineOf<"start">,
    consent: ConsentGate,
    { runId, output, answers } = { runId: start.runId, output: new OutputDigest(), answers: 0 },
  ) {
    ({ setup: this.setup, region: this.region } = worldOf(start, "record"));
    this.#writer = writer;
    this.#start = start;
    this.#consent = consent;
    this.#startedAt = Date.parse(start.time);
    this.runId = runId;
    this.#output = output;
    this.#answers = answers;
  }

  get record(): CellJournal["record"] {
    return { sha256: this.#writer.hash };
  }

  get created(): Promise<void> | undefined {
    return this.#writer.created;
  }

  get consent(): CellJournal["consent"] {
    return this.#consent.ending;
  }

  get #at(): number {
    return Date.now() - this.#startedAt;
  }

  attach(stop: (ending: Ending) => void): void {
    this.#stop = stop;
    this.#writer.onFailure = stop;
  }

  resumed(amendment: Amendment): void {
    this.#writer.add({ type: "resumed", at: this.#at, runId: this.runId, ...amendment });
    this.#writer.write();
    const { failure } = this.#writer;
    if (failure !== undefined) this.#writer.onFailure?.(failure);
  }

  gate(call: ToolCall, start: () => void): void {
    const { id, tool, inputJson } = call;
    this.#addTiming();
    const unseen = Math.max(this.#answers - this.#answersTaken, 0) || undefined;
    this.#answersTaken = Infinity;
    this.#writer.add({ type: "call", id, at: this.#at, tool: tool.name, inputJson, unseen });
    if (this.#hasConsent(call)) this.#startAfterSync(call, start);
  }

  /** For a call that the journal already holds. */
  startAgain(call: ToolCall, start: () => void, checked: LineOf<"checked"> | undefined): void {
    if (!this.#hasConsent(call)) return;
    this.#writer.add({ type: "again", id: call.id, at: this.#at });
    this.#startAfterSync(call, start, checked);
  }

  answerForOperator(call: ToolCall, answer: Answer): void {
    this.#byOperator.add(call);
    giveAnswer(call, answer);
  }

  toolAnswered(call: ToolCall, answer: Answer): void {
    this.#answers++;
    const byOperator = this.#byOperator.has(call) || undefined;
    this.#writer.add({ type: "result", id: call.id, at: this.#at, ...answer, byOperator });
    if (this.#writer.write()) this.#leave(call);
  }

  storeRead(key: string, json: string): void {
    if (this.#start.store) return;
    this.#writer.add({ type: "read", key, json });
    this.#writer.write();
  }

  emitted(item: OutputItem): void {
    this.#output.add(item);
  }

  timing({ kind, number: isSleeping, text }: Message): TimingReply | undefined {
    if (kind === FromWorker.timingWanted) return LIVE;
    const [, steps, clock, taken] = /^([at]*);([\d,]*);(\d*)$/.exec(text) ?? [];
    if (steps === undefined) throw new RangeError("it sent malformed timing");
    if (taken) this.#answersTaken = Number(taken);
    this.#steps += steps;
    this.#clock += clock;
    const isShort = this.#steps.length + this.#clock.length < TIMING_LINE_LENGTH;
    if (isShort && !isSleeping) return undefined;
    this.#addTiming();
    this.#writer.write();
    return undefined;
  }

  /** Without a journal, a call that the program does not await has started by now. */
  finishing(): Promise<void> | undefined {
    return this.#writer.settled;
  }

  async close({ category, cause }: Ending, limit: string | undefined): Promise<Ending | undefined> {
    clearTimeout(this.#pauseTimer);
    this.#refusals = [];
    this.#writer.onFailure = undefined;
    this.#addTiming();
    const { items: outputItems, sha256: outputSha256 } = this.#output;
    this.#writer.add({
      type: "end",
      at: this.#at,
      category,
      limit,
      cause,
      outputItems,
      outputSha256,
    });
    await this.#writer.close();
    return this.#writer.failure;
  }

  /** A call that lacks it is paused or declined. */
  #hasConsent(call: ToolCall): boolean {
    const verdict = this.#consent.take(call);
    if (verdict === "wait") this.#pause(call);
    if (verdict === "ask") call.needsPerson = true;
    if (typeof verdict === "string") return verdict !== "wait";
    const { callId: id, ...decided } = verdict;
    const record = () => this.#writer.add({ type: "decided", id, at: this.#at, ...decided });
    if (decided.answer === "yes") record();
    else {
      this.#refusals.push(() => {
        record();
        call.reject(declinedMessage(call.tool.name));
      });
      queueMicrotask(() => this.#actIfIdle());
    }
    return decided.answer === "yes";
  }

  #startAfterSync(call: ToolCall, start: () => void, checked?: LineOf<"checked">): void {
    call.recordInput = async (input) => checked ?? this.#recordInput(call, input);
    call.confirm = () => this.#synced();
    this.#running.add(call);
    if (this.#start.store) call.pause = () => this.#pause(call);
    this.#writer.afterSync(start);
  }

  /** An input that the `call` line does not hold is on disk before anybody acts on it. */
  async #recordInput({ id }: ToolCall, input: CheckedInput): Promise<undefined> {
    this.#writer.add({ type: "checked", id, ...input });
    if (input.json === undefined) this.#writer.write();
    else await this.#synced();
  }

  /** Never resolves if the journal fails, which stops the cell. */
  #synced(): Promise<void> {
    return new Promise((resolve) => this.#writer.afterSync(resolve));
  }

  #pause(call: ToolCall): void {
    call.isPaused = true;
    this.#pauseTimer ??= setTimeout(() => {
      this.#isPauseDue = true;
      this.#actIfIdle();
    }, PAUSE_DELAY_MS);
    this.#writer.add({ type: "paused", id: call.id, at: this.#at });
    if (this.#writer.write()) this.#leave(call);
  }

  #leave(call: ToolCall): void {
    this.#running.delete(call);
    this.#actIfIdle();
  }

  #actIfIdle(): void {
    if (this.#running.size > 0) return;
    while (this.#refusals.length > 0) this.#refusals.shift()?.();
    if (this.#isPauseDue) this.#stop({ category: "cancelled", error: "cancelled" });
  }

  #addTiming(): void {
    if (this.#steps === "" && this.#clock === "") return;
    const clock = this.#clock.split(",").slice(0, -1).map(Number);
    this.#writer.add({ type: "timing", steps: this.#steps, clock });
    this.#steps = this.#clock = "";
  }
}
