// A cell's event loop: the module first, then one answer or timer at a time. After each step, and
// its microtasks, the cell ends if the module's promise has settled.
import type { Category } from "../../contract/categories.js";
import type { Timeline } from "../libraries/journal/timeline.js";
import { type Answers, CELL_COMPLETED, CELL_ENDED } from "./engine.js";
import { matches } from "./intrinsics.js";
import type { Link } from "./link.js";
import type { Timers } from "./timers.js";
import type { ToolCalls } from "./tools.js";
import { errorText } from "./values.js";

/** V8 reports these limits with an exception. Left uncaught, it ends the cell like any limit. */
const OUT_OF_ROOM =
  /^RangeError: (Array buffer allocation failed|Invalid string length|(Map|Set) maximum size exceeded)/;

const HAS_FRAME = /\n {4}at /;

/** What a `runCode` cell runs in place of its module. */
export interface Driver {
  /** Asked whenever no answer is waiting, and under a journal before every step. */
  nextStep(): (() => unknown) | number | undefined;
  parsedJson: string | undefined;
  /** A step threw. */
  fail(thrown: unknown): void;
  /** Set once the cell is over. */
  readonly ending: { category: Category; error: string } | undefined;
}

export class EventLoop {
  readonly #link: Link;
  readonly #calls: ToolCalls;
  readonly #timers: Timers;
  readonly #driver: Driver | undefined;
  readonly #timeline: Timeline | undefined;
  #module: Promise<unknown> | undefined;
  #answers: Answers = [];
  #nextAnswer = 0;
  #wokenAt = 0;
  #ending: number | undefined;

  constructor(link: Link, calls: ToolCalls, timers: Timers, driver?: Driver, timeline?: Timeline) {
    this.#timeline = timeline;
    this.#driver = driver;
    this.#link = link;
    this.#calls = calls;
    this.#timers = timers;
  }

  receive(answers: Answers): void {
    this.#answers = answers;
    this.#nextAnswer = 0;
    if (this.#timeline) this.#timeline.woke();
    else this.#wokenAt = this.#link.engine.now();
  }

  /** A timer that falls due meanwhile waits for the next `receive`, so it cannot starve an answer. */
  nextStep(): (() => unknown) | number {
    if (this.#ending !== undefined) return this.#ending;
    const hasAnswer = this.#nextAnswer < this.#answers.length;
    if (hasAnswer && !this.#timeline) return this.#settleNextAnswer;
    // Under a journal the driver goes first, or its step would depend on when an answer came.
    const driven = this.#driver?.nextStep();
    if (driven !== undefined) return driven;
    if (!this.#timeline) return this.#timers.takeDue(this.#wokenAt);
    const choice = this.#timeline.choose(hasAnswer, this.#timers.firstDue);
    if (choice === "answer") return this.#settleNextAnswer;
    return choice === "timer" ? this.#timers.takeDue(Infinity) : choice;
  }

  /** `place` is where V8 says that a step threw. */
  stepEnded(threw: boolean, result: unknown, place = ""): void {
    if (this.#driver) {
      if (threw) this.#driver.fail(result);
      const { ending } = this.#driver;
      return ending && this.#end(ending.category, ending.error);
    }
    if (threw) {
      const category = this.#module ? "runtime_error" : "syntax_error";
      return this.#end(category, this.#describe(result, place));
    }
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the first step gives it
    this.#module ??= result as Promise<unknown>;
    try {
      if (this.#link.engine.isFulfilled(this.#module)) this.#end("completed");
    } catch (reason) {
      this.#end("runtime_error", this.#describe(reason, ""));
    }
  }

  readonly #settleNextAnswer = (): void => {
    const kind = this.#answers[this.#nextAnswer++];
    const id = this.#answers[this.#nextAnswer++];
    const text = this.#answers[this.#nextAnswer++];
    if (typeof kind === "number" && typeof id === "number" && typeof text === "string") {
      this.#calls.settle(kind, id, text);
    }
  };

  /** A tool rejects with a string, and neither that nor a syntax error has a stack of its own. */
  #describe(thrown: unknown, place: string): string {
    const text = errorText(thrown);
    if (!this.#calls.isTraced || matches(HAS_FRAME, text)) return text;
    return text + (this.#calls.framesOf(thrown) ?? (place && `\n    at ${place}`));
  }

  #end(category: Category, error = ""): void {
    this.#ending = category === "completed" ? CELL_COMPLETED : CELL_ENDED;
    const isOutOfRoom = category === "runtime_error" && matches(OUT_OF_ROOM, error);
    this.#link.end(isOutOfRoom ? "limit_exceeded" : category, error);
  }
}
