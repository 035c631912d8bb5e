// A journaled cell's clock, and the order of its timers among its answers. A live cell notes both,
// and sends its notes ahead of each message. A cell that follows a record asks for them in turn.
import {
  FromWorker,
  type JournalSetup,
  Need,
  type Timing,
  type TimingReply,
} from "../../../ipc/messages.js";
import type { Engine } from "../../guest/engine.js";
import { charCodeAt, parse } from "../../guest/intrinsics.js";

const { floor, max, round } = Math;
const systemNow = Date.now.bind(Date);

const TIMER_CODE = "t".charCodeAt(0);
const NO_TIMING: Timing = { steps: "", clock: [] };
/** A cell that sends nothing else sends its notes once they are this long. */
const BATCH_LENGTH = 16_384;
/** A kill loses no more than this much of the time that a cell has slept, in tenths of a millisecond. */
const UNSAVED_SLEEP = 500;

export class Timeline {
  readonly #engine: Engine;
  readonly #startedAt: number;
  readonly #holdsTimers: boolean | undefined;
  #isLive: boolean;
  /** The latest time that the cell has seen. Like `#peek`, it is in tenths of a millisecond. */
  #time = 0;
  #offsetMs = -Infinity;
  #wokenAt = 0;
  #savedAt = 0;
  /** For how long the timers have stood still, and how much of that is not in the notes yet. */
  #held = 0;
  #unnotedHeld = 0;
  #heldSince: number | undefined;

  #notedSteps = "";
  #notedClock = "";
  /** Readings of `#time` that are not in `#notedClock` yet. */
  #readings = 0;

  #recorded = NO_TIMING;
  #nextStep = 0;
  #nextReading = 0;
  #calls = 0;
  #answersTaken = 0;
  #answersSent = 0;

  constructor(engine: Engine, { startedAt, mode, holdsTimers }: JournalSetup) {
    this.#engine = engine;
    this.#startedAt = startedAt;
    this.#holdsTimers = holdsTimers;
    this.#isLive = mode === "record";
  }

  /** The clock of the timers, in milliseconds. */
  steadyMs(): number {
    return (this.read(1) - this.#held) / 10;
  }

  hold(isHeld: boolean): void {
    if (this.#heldSince !== undefined) this.#skipFrom(this.#heldSince);
    this.#heldSince = isHeld ? this.#peek() : undefined;
  }

  /** A reader of whole milliseconds passes 10, so that it adds one note a millisecond at most. */
  read(resolution: number): number {
    while (!this.#isLive) {
      const { clock } = this.#recorded;
      const at = this.#nextReading;
      if (at >= clock.length) this.#ask(Need.clock);
      else if (clock[at + 1] === 0) {
        this.#held += clock[at] ?? 0;
        this.#nextReading += 2;
      } else {
        const left = (clock[at + 1] = (clock[at + 1] ?? 0) - 1);
        if (left <= 0) this.#nextReading += 2;
        return (this.#time = max(this.#time, clock[at] ?? 0));
      }
    }
    const now = this.#peek();
    if (floor(now / resolution) > floor(this.#time / resolution)) this.#advanceTo(now);
    this.#readings++;
    return this.#time;
  }

  /** The cell has been given the answers that came while it waited. */
  woke(): void {
    if (this.#isLive) this.#wokenAt = this.#peek();
  }

  /** The kind of the next step, or how long to sleep. `dueMs` is Infinity if no timer is pending. */
  choose(hasAnswer: boolean, dueMs: number): "answer" | "timer" | number {
    const followed = this.#follow(hasAnswer, dueMs < Infinity);
    const due = round(dueMs * 10) + this.#held;
    const choice = followed ?? this.#chooseLive(hasAnswer, due);
    if (choice === "answer") this.#answersTaken++;
    else if (choice === "timer" && due > this.#time) this.#advanceTo(due);
    return choice;
  }

  /** Whatever a message depends on must reach the journal first. */
  beforeMessage(kind: number): void {
    const isCall = kind === FromWorker.call;
    const hasOtherCalls = isCall && this.#calls++ > this.#answersTaken;
    if (this.#isLive) this.#sendNotes(false, hasOtherCalls ? `${this.#answersTaken}` : "");
    // An edited program may have left some unused.
    else if (isCall) this.#use(NO_TIMING);
  }

  #chooseLive(hasAnswer: boolean, due: number): "answer" | "timer" | number {
    if (!hasAnswer && this.#heldSince !== undefined) return Infinity;
    if (!hasAnswer && due > this.#wokenAt) return this.#sleepUntil(due);
    if (due < Infinity) this.#notedSteps += hasAnswer ? "a" : "t";
    if (this.#notedSteps.length > BATCH_LENGTH) this.#sendNotes();
    return hasAnswer ? "answer" : "timer";
  }

  /** A timer's due time follows from a reading of the clock, so a resume needs that reading. */
  #sleepUntil(due: number): number {
    const now = this.#peek();
    if (due < Infinity && due - this.#savedAt > UNSAVED_SLEEP) {
      this.#savedAt = now;
      this.#sendNotes(true);
    }
    return max(0, due - now) / 10;
  }

  /** Undefined once the cell is live. */
  #follow(hasAnswer: boolean, hasTimer: boolean): "answer" | "timer" | number | undefined {
    while (!this.#isLive) {
      const { steps } = this.#recorded;
      if (hasTimer && this.#nextStep >= steps.length) this.#ask(Need.step);
      else if (hasTimer && charCodeAt(steps, this.#nextStep) === TIMER_CODE) {
        this.#nextStep++;
        return "timer";
      } else if (hasAnswer) {
        if (hasTimer) this.#nextStep++;
        return "answer";
      } else if (this.#answersTaken < this.#answersSent) return Infinity;
      else this.#ask(hasTimer ? Need.answerOrTimer : Need.answer);
    }
    return undefined;
  }

  #ask(need: number): void {
    const state = `${this.#answersTaken} ${this.#time}`;
    const reply: TimingReply = parse(this.#engine.ask(FromWorker.timingWanted, need, state));
    this.#isLive = reply.isLive;
    this.#answersSent = reply.answers;
    if (reply.timing) this.#use(reply.timing);
    if (reply.isLive && this.#holdsTimers) this.#skipFrom(this.#time);
  }

  /** No time that the cell has already seen is skipped, so its timers' clock never goes back. */
  #skipFrom(since: number): void {
    const now = max(this.#peek(), this.#time);
    const skipped = now - max(since, this.#time);
    this.#advanceTo(now);
    this.#held += skipped;
    this.#unnotedHeld += skipped;
  }

  #use(timing: Timing): void {
    this.#recorded = timing;
    this.#nextStep = this.#nextReading = 0;
  }

  /** The real time. It never goes back, and it catches up if the system's clock is ahead. */
  #peek(): number {
    // In the other order, a stall between the two readings would put the clock ahead for good.
    const leastMs = max(systemNow() - this.#startedAt, this.#time / 10);
    const steadyMs = this.#engine.now();
    this.#offsetMs = max(this.#offsetMs, leastMs - steadyMs);
    return floor((steadyMs + this.#offsetMs) * 10);
  }

  #advanceTo(time: number): void {
    this.#noteReadings();
    this.#time = time;
    if (this.#notedClock.length > BATCH_LENGTH) this.#sendNotes();
  }

  #noteReadings(): void {
    if (this.#readings === 0) return;
    // Only with a reading, since a cell that follows the record asks for nothing else.
    if (this.#unnotedHeld > 0) this.#notedClock += `${this.#unnotedHeld},0,`;
    this.#notedClock += `${this.#time},${this.#readings},`;
    this.#readings = this.#unnotedHeld = 0;
  }

  /** `taken` tells which failures a call cannot have followed from. */
  #sendNotes(isSleeping = false, taken = ""): void {
    this.#noteReadings();
    if (this.#notedSteps + this.#notedClock + taken === "" && !isSleeping) return;
    this.#engine.send(
      FromWorker.timing,
      isSleeping ? 1 : 0,
      `${this.#notedSteps};${this.#notedClock};${taken}`,
    );
    this.#notedSteps = this.#notedClock = "";
  }
}
