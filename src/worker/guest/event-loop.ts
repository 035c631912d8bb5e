// A cell's event loop: the module first, then one answer or timer at a time. After each step, and
// its microtasks, the cell ends if the module's promise has settled.
import type { Category } from "../../contract/categories.js";
import { type Answers, CELL_ENDED } from "./engine.js";
import { matches } from "./intrinsics.js";
import type { Link } from "./link.js";
import type { Timers } from "./timers.js";
import type { ToolCalls } from "./tools.js";
import { errorText } from "./values.js";

/** V8 reports these limits with an exception. Left uncaught, it ends the cell like any limit. */
const OUT_OF_ROOM =
  /^RangeError: (Array buffer allocation failed|Invalid string length|(Map|Set) maximum size exceeded)/;

export class EventLoop {
  readonly #link: Link;
  readonly #calls: ToolCalls;
  readonly #timers: Timers;
  #module: Promise<unknown> | undefined;
  #answers: Answers = [];
  #nextAnswer = 0;
  #turnStart = 0;
  #hasEnded = false;

  constructor(link: Link, calls: ToolCalls, timers: Timers) {
    this.#link = link;
    this.#calls = calls;
    this.#timers = timers;
  }

  receive(answers: Answers): void {
    this.#answers = answers;
    this.#nextAnswer = 0;
    this.#turnStart = this.#link.engine.now();
  }

  /** Timers that fall due during a turn wait for the next, so they cannot starve an answer. */
  nextStep(): (() => unknown) | number {
    if (this.#hasEnded) return CELL_ENDED;
    if (this.#nextAnswer < this.#answers.length) return this.#settleNextAnswer;
    return this.#timers.takeDue(this.#turnStart);
  }

  stepEnded(threw: boolean, result: unknown): void {
    if (threw) {
      return this.#module ? this.#fail(result) : this.#end("syntax_error", errorText(result));
    }
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the first step gives it
    this.#module ??= result as Promise<unknown>;
    try {
      if (this.#link.engine.isFulfilled(this.#module)) this.#end("completed");
    } catch (reason) {
      this.#fail(reason);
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

  #fail(thrown: unknown): void {
    const error = errorText(thrown);
    this.#end(matches(OUT_OF_ROOM, error) ? "limit_exceeded" : "runtime_error", error);
  }

  #end(category: Category, error?: string): void {
    this.#hasEnded = true;
    this.#link.end(category, error);
  }
}
