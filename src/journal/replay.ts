// Runs a program against its record. No tool is called, and nothing is written.
import type { RecordedTerms } from "../admission/terms.js";
import type { Ending, OutputItem, ToolCall } from "../backend/backend.js";
import type { Message, TimingReply } from "../ipc/messages.js";
import type { CellJournal, JournaledRequest, JournalSource } from "./cell-journal.js";
import { OutputDigest } from "./output-digest.js";
import { type Difference, Playback } from "./playback.js";
import type { JournalReader, Summary } from "./reader.js";
import { worldOf } from "./recorder.js";

/** Whether the program came to its own end. Any other run was stopped from outside, or killed. */
function endedByItself(end: Summary["end"]): boolean {
  if (end?.category === "limit_exceeded") return end.limit === undefined;
  return ["completed", "runtime_error", "syntax_error"].includes(end?.category ?? "");
}

export class Replay implements CellJournal, JournalSource {
  readonly runId: string;
  readonly setup: CellJournal["setup"];
  readonly region: CellJournal["region"];
  readonly recorded: RecordedTerms;
  readonly isReplay = true;
  /** Whether the cell was stopped because the record goes no further. */
  hasReachedEnd = false;
  readonly #summary: Summary;
  readonly #isDraft: boolean;
  readonly #playback: Playback;
  readonly #output = new OutputDigest();
  #stop: (ending: Ending) => void = () => {};

  constructor(reader: JournalReader, summary: Summary, isDraft: boolean) {
    const { start } = summary;
    this.runId = start.runId;
    ({ setup: this.setup, region: this.region } = worldOf(start, "replay"));
    this.recorded = isDraft ? { ...start, tools: undefined } : { ...start, isUntimed: true };
    this.#summary = summary;
    this.#isDraft = isDraft;
    this.#playback = new Playback(reader.lines(summary), isDraft);
  }

  open({ store }: JournaledRequest): CellJournal {
    for (const [key, json] of this.#summary.store) store.setJson(key, json);
    return this;
  }

  get difference(): Difference | undefined {
    return this.hasReachedEnd ? undefined : this.#playback.difference;
  }

  /** True also if the record has no ending, and so no digest. */
  get hasSameOutput(): boolean {
    const { end } = this.#summary;
    return !end || end.outputSha256 === this.#output.sha256;
  }

  attach(stop: (ending: Ending) => void): void {
    this.#stop = stop;
  }

  parsed(): void {
    this.#playback.advance();
    this.#check();
  }

  gate(call: ToolCall, start: () => void): void {
    const wasUsedUp = this.#playback.isUsedUp;
    this.#playback.match({ call, start });
    this.#check(wasUsedUp);
  }

  timing(message: Message): TimingReply | undefined {
    const wasUsedUp = this.#playback.isUsedUp;
    const reply = this.#playback.timing(message);
    this.#check(wasUsedUp);
    return reply;
  }

  emitted(item: OutputItem): void {
    this.#output.add(item);
    this.#check();
  }

  finishing(): void {
    this.#playback.finish();
    // A draft that fails has an error to tell of, which matters more than the calls that it missed.
    if (!this.#isDraft) this.#check();
  }

  close(): undefined {}

  /** A run that was cut short is replayed up to its last call and its last output. */
  #check(wasUsedUp = false): void {
    const { difference, isUsedUp } = this.#playback;
    const { end } = this.#summary;
    if (!this.#isDraft && !endedByItself(end)) {
      const hasAllOutput = end !== undefined && this.#output.items >= end.outputItems;
      this.hasReachedEnd ||= difference ? wasUsedUp : isUsedUp && hasAllOutput;
    }
    if (difference || this.hasReachedEnd) this.#stop({ category: "cancelled", error: "cancelled" });
  }
}
