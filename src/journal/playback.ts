// Leads a cell through a record, in step with it. The cell's calls and its requests for timing must
// come in the order of their lines, and each result is given as its line is passed.
import type { ToolCall } from "../backend/backend.js";
import { type Message, Need, type Timing, type TimingReply } from "../ipc/messages.js";
import { giveAnswer } from "./cell-journal.js";
import type { Line, LineOf } from "./lines.js";

/** A draft that wants more made-up timing than this, with no call between, is waiting for ever. */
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

export class Playback {
  /** The calls that have been made and have no result yet. */
  readonly open = new Map<number, HeldCall>();
  /** Once this is set, the cell must be stopped. */
  difference: Difference | undefined;
  readonly #lines: Iterator<Line, undefined>;
  /** A draft is an edited program. Only its calls must match, and any timing it lacks is made up. */
  readonly #isDraft: boolean;
  /** Absent before `advance` is first called, and at the end of the record. */
  #next: LineOf<"call" | "timing"> | undefined;
  #answers = 0;
  #madeUp = 0;

  constructor(lines: Iterator<Line, undefined>, isDraft = false) {
    this.#lines = lines;
    this.#isDraft = isDraft;
  }

  get isUsedUp(): boolean {
    return this.#next === undefined;
  }

  /** Moves to the next line that the cell has to ask for. */
  advance(): void {
    this.#next = undefined;
    for (let line; (line = this.#lines.next().value);) {
      if (line.type === "call" || line.type === "timing") return void (this.#next = line);
      const held = line.type === "result" && this.open.get(line.id);
      if (line.type !== "result" || !held) continue;
      this.open.delete(line.id);
      this.#answers++;
      giveAnswer(held.call, line);
    }
  }

  match(held: HeldCall): void {
    const { id, tool, inputJson } = held.call;
    if (this.#isDraft) this.#skipTiming();
    const next = this.#next;
    if (next?.type !== "call" || next.tool !== tool.name || next.inputJson !== inputJson) {
      return this.#differ({ id, tool: tool.name, inputJson });
    }
    this.#madeUp = 0;
    this.open.set(id, held);
    this.advance();
  }

  /** Answers `timingWanted`. Undefined if the record cannot. */
  timing({ number: need, text }: Message): TimingReply | undefined {
    const [taken = 0, time = 0] = text.split(" ").map(Number);
    const reply = (timing: Timing | null) => ({ isLive: false, answers: this.#answers, timing });
    const next = this.#next;
    if (need === Need.answer || need === Need.answerOrTimer) {
      while (this.#isDraft && taken === this.#answers && this.#next?.type === "timing") {
        this.advance();
      }
      if (taken < this.#answers) return reply(null);
    } else if (next?.type === "timing") {
      this.advance();
      return reply({ steps: next.steps, clock: next.clock });
    }
    if (this.#isDraft && need !== Need.answer && this.#madeUp++ < MOST_MADE_UP) {
      if (need === Need.clock) return reply({ steps: "", clock: [time + 10, 1] });
      return reply({ steps: need === Need.step ? "a" : "t", clock: [] });
    }
    this.#differ(need === Need.answer || this.#isDraft ? "waits" : "keeps other time");
    return undefined;
  }

  /** The program has reached its own end. */
  finish(): void {
    if (this.#isDraft) this.#skipTiming();
    if (this.#next) this.#differ("ends");
  }

  #skipTiming(): void {
    while (this.#next?.type === "timing") this.advance();
  }

  #differ(actual: Difference["actual"]): void {
    let line: Line | undefined = this.#next;
    while (line && line.type !== "call") line = this.#lines.next().value;
    this.difference ??= { recorded: line, actual };
  }
}
