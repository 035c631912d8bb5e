// Runs a program against its record. No tool is called, and nothing is written.
import type { Message, TimingReply } from "../ipc/messages.js";
import type { Terms } from "../policy/grants.js";
import type { Ending, OutputItem, ToolCall, ToolSpec } from "../session/backend.js";
import type { CellJournal, JournalTerms, OpenJournal } from "./cell-journal.js";
import type { LineOf } from "./lines.js";
import { OutputDigest } from "./output-digest.js";
import { type Difference, Playback } from "./playback.js";
import type { JournalReader, Summary } from "./reader.js";
import { journalTermsOf } from "./recorder.js";

/** A tool that the program can see, and that nothing stands behind. */
export function standIn({
  name,
  description,
  signature,
}: LineOf<"start">["tools"][number]): ToolSpec {
  return { name, description, signature, wireName: { name }, kind: "function" };
}

/** Whether the program came to its own end. Any other run was stopped from outside, or killed. */
function endedByItself(end: Summary["end"]): boolean {
  if (end?.category === "limit_exceeded") return end.limit === undefined;
  return ["completed", "runtime_error", "syntax_error"].includes(end?.category ?? "");
}

export class Replay implements CellJournal {
  readonly isReplay = true;
  /** Whether the cell was stopped because the record goes no further. */
  hasReachedEnd = false;
  readonly #summary: Summary;
  readonly #isDraft: boolean;
  readonly #playback: Playback;
  readonly #output = new OutputDigest();
  #terms: JournalTerms | undefined;
  #stop: (ending: Ending) => void = () => {};

  constructor(reader: JournalReader, summary: Summary, isDraft: boolean) {
    this.#summary = summary;
    this.#isDraft = isDraft;
    this.#playback = new Playback(reader.lines(summary), isDraft);
  }

  /** For the session that runs the replay. */
  readonly open: OpenJournal = ({ terms, store }) => {
    for (const [key, json] of this.#summary.store) store.setJson(key, json);
    this.#terms = this.#recordedTerms(terms);
    return this;
  };

  get terms(): JournalTerms {
    if (!this.#terms) throw new TypeError("the replay has not been opened");
    return this.#terms;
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

  #recordedTerms(offered: Terms): JournalTerms {
    const { start } = this.#summary;
    const { rules, journal } = journalTermsOf(start, "replay");
    if (this.#isDraft) return { ...offered, rules, journal: { ...journal, catalogue: undefined } };
    // The record says where the run was stopped, however long the replay takes to get there.
    const limits = { ...offered.limits, timeoutMs: undefined, cpuMs: undefined };
    return { ...offered, rules, tools: start.tools.map(standIn), limits, journal };
  }
}
