// Leads a cell through a record, in step with it. The cell's calls and its requests for timing must
// come in the order of their lines, and each result is given as its line is passed. A replay and a
// resume are both this, and differ only in their `PlaybackEnding`.
import type { Answer, Ending, OutputItem, ToolCall } from "../backend/backend.js";
import { type Message, Need, type Timing, type TimingReply } from "../ipc/messages.js";
import { type CellJournal, giveAnswer } from "./cell-journal.js";
import type { Line, LineOf } from "./lines.js";
import { OutputDigest } from "./output-digest.js";
import type { JournalReader, Summary } from "./reader.js";
import { type Recorder, worldOf } from "./recorder.js";

/** Code that wants more made-up timing than this, with no call between, is waiting for ever. */
const MOST_MADE_UP = 100_000;

export interface Difference {
  /** Absent if the record has no more calls. */
  recorded: LineOf<"call"> | undefined;
  /** A call, or what the program did in place of one. */
  actual: Pick<LineOf<"call">, "id" | "tool" | "inputJson"> | "waits" | "ends" | "keeps other time";
}

export interface HeldCall {
  call: ToolCall;
  start: () => void;
}

/**
 * Called after each step of a cell that follows the record. It stops the cell, hands it over, or lets
 * it go on. `isPastRecord` says that the cell asked for more than the record holds.
 */
export type PlaybackEnding = (playback: Playback, isPastRecord: boolean) => void;

export interface PlaybackOptions {
  runId: string;
  /** A draft is an edited program. */
  purpose: "replay" | "draft" | "resume";
  ending: PlaybackEnding;
  created?: CellJournal["created"];
  deciders?: CellJournal["deciders"];
}

export class Playback implements CellJournal {
  readonly runId: string;
  readonly setup: CellJournal["setup"];
  readonly region: CellJournal["region"];
  readonly isReplay: boolean;
  readonly created: CellJournal["created"];
  readonly deciders: CellJournal["deciders"];
  readonly resumes: CellJournal["resumes"];
  readonly output = new OutputDigest();
  /** The calls that have been made and have no result yet. */
  readonly open = new Map<number, HeldCall>();
  answers = 0;
  /** Once this is set, the cell must be stopped. */
  difference: Difference | undefined;
  stop: (ending: Ending) => void = () => {};
  readonly #lines: Iterator<Line, undefined>;
  readonly #isDraft: boolean;
  readonly #ending: PlaybackEnding;
  /** Absent before the program is parsed, and at the end of the record. */
  #next: LineOf<"call" | "timing"> | undefined;
  #live: { recorder: Recorder; gate: CellJournal["gate"] } | undefined;
  #codeChangesAhead: number;
  #madeUp = 0;
  /** From the parse until the cell is closed or handed over. A cell can be stopped before its parse is known. */
  #isFollowing = false;

  constructor(
    reader: JournalReader,
    summary: Summary,
    { runId, purpose, ending, created, deciders }: PlaybackOptions,
  ) {
    this.runId = runId;
    this.isReplay = purpose !== "resume";
    const world = worldOf(summary.start, this.isReplay ? "replay" : "resume");
    this.setup = { ...world.setup, holdsTimers: summary.open.size > 0 };
    this.region = world.region;
    this.#lines = reader.lines(summary);
    this.#isDraft = purpose === "draft";
    this.#codeChangesAhead = summary.earlierPrograms.length;
    this.#ending = ending;
    this.created = created;
    this.deciders = deciders;
    this.resumes = { runId: summary.runId, programs: summary.earlierPrograms };
  }

  /** Other code wrote this part of the record. Only the calls must match, and timing is made up. */
  get #isLoose(): boolean {
    return this.#isDraft || this.#codeChangesAhead > 0;
  }

  get isUsedUp(): boolean {
    return this.#next === undefined;
  }

  get record(): CellJournal["record"] {
    return this.#live?.recorder.record;
  }

  get consent(): CellJournal["consent"] {
    return this.#live?.recorder.consent;
  }

  /** The rest of the run is real. Its calls go to `gate`, and all else to the recorder. */
  handOver(recorder: Recorder, gate: CellJournal["gate"]): void {
    this.#isFollowing = false;
    this.#live = { recorder, gate };
    recorder.attach(this.stop);
  }

  attach(stop: (ending: Ending) => void): void {
    this.stop = stop;
  }

  parsed(): void {
    this.#isFollowing = true;
    this.#advance();
    this.#stepped();
  }

  gate(call: ToolCall, start: () => void): void {
    if (this.#live) return this.#live.gate(call, start);
    const { isUsedUp } = this;
    this.#match({ call, start });
    this.#stepped(isUsedUp);
  }

  timing(message: Message): TimingReply | undefined {
    if (this.#live) return this.#live.recorder.timing(message);
    const { isUsedUp } = this;
    const reply = this.#recordedTiming(message);
    this.#stepped(isUsedUp);
    return reply;
  }

  toolAnswered(call: ToolCall, answer: Answer): void {
    this.#live?.recorder.toolAnswered(call, answer);
  }

  emitted(item: OutputItem): void {
    this.output.add(item);
    this.#stepped();
  }

  finishing(): Promise<void> | undefined {
    if (this.#live) return this.#live.recorder.finishing();
    this.#skipTiming();
    if (this.#next) this.#differ("ends");
    // A draft that fails has an error to tell of, which matters more than the calls that it missed.
    if (!this.#isDraft) this.#stepped();
    return undefined;
  }

  /** A cell that was never handed over leaves the journal as it was. */
  async close(ending: Ending, limit: string | undefined): Promise<Ending | undefined> {
    this.#isFollowing = false;
    return await this.#live?.recorder.close(ending, limit);
  }

  #stepped(isPastRecord = false): void {
    if (this.#isFollowing) this.#ending(this, isPastRecord);
  }

  /** Moves to the next line that the cell has to ask for. */
  #advance(): void {
    this.#next = undefined;
    for (let line; (line = this.#lines.next().value);) {
      if (line.type === "call" || line.type === "timing") return void (this.#next = line);
      if (line.type === "resumed" && line.isNewCode) this.#codeChangesAhead--;
      const held = line.type === "result" && this.open.get(line.id);
      if (line.type !== "result" || !held) continue;
      this.open.delete(line.id);
      this.answers++;
      giveAnswer(held.call, line);
    }
  }

  #match(held: HeldCall): void {
    const { id, tool, inputJson } = held.call;
    this.#skipTiming();
    const next = this.#next;
    if (next?.type !== "call" || next.tool !== tool.name || next.inputJson !== inputJson) {
      return this.#differ({ id, tool: tool.name, inputJson });
    }
    this.#madeUp = 0;
    this.open.set(id, held);
    this.#advance();
  }

  /** Answers `timingWanted`. Undefined if the record cannot. */
  #recordedTiming({ number: need, text }: Message): TimingReply | undefined {
    const [taken = 0, time = 0] = text.split(" ").map(Number);
    const reply = (timing: Timing | null) => ({ isLive: false, answers: this.answers, timing });
    const next = this.#next;
    if (need === Need.answer || need === Need.answerOrTimer) {
      while (this.#isLoose && taken === this.answers && this.#next?.type === "timing") {
        this.#advance();
      }
      if (taken < this.answers) return reply(null);
    } else if (next?.type === "timing") {
      this.#advance();
      return reply({ steps: next.steps, clock: next.clock });
    }
    if (this.#isLoose && need !== Need.answer && this.#madeUp++ < MOST_MADE_UP) {
      if (need === Need.clock) return reply({ steps: "", clock: [time + 10, 1] });
      return reply({ steps: need === Need.step ? "a" : "t", clock: [] });
    }
    this.#differ(need === Need.answer || this.#isLoose ? "waits" : "keeps other time");
    return undefined;
  }

  #skipTiming(): void {
    while (this.#isLoose && this.#next?.type === "timing") this.#advance();
  }

  #differ(actual: Difference["actual"]): void {
    let line: Line | undefined = this.#next;
    while (line && line.type !== "call") line = this.#lines.next().value;
    this.difference ??= { recorded: line, actual };
  }
}
