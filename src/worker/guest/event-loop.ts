// A cell's event loop: the program first, then one answer or timer at a time.
import { ToWorker } from "../../ipc/messages.js";
import type { Timeline } from "../libraries/journal/timeline.js";
import type { CellCode } from "./cell-code.js";
import { type Answers, CELL_COMPLETED, CELL_ENDED } from "./engine.js";
import type { Timers } from "./helpers/timers.js";
import type { ToolCalls } from "./helpers/tools.js";
import type { Link } from "./link.js";
import type { UnfinishedWork } from "./unfinished-work.js";

interface Parts {
  link: Link;
  calls: ToolCalls;
  timers: Timers;
  cellCode: CellCode;
  /** Without it the cell ends as soon as its program has returned, as under Codex. */
  work: UnfinishedWork | undefined;
  timeline: Timeline | undefined;
}

export class EventLoop {
  readonly #parts: Parts;
  #answers: Answers = [];
  #nextAnswer = 0;
  #wokenAt = 0;
  #heldSince: number | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  receive(answers: Answers): void {
    const { link, timeline } = this.#parts;
    let kept = 0;
    for (let at = 0; at < answers.length; at++) {
      if (at % 3 === 0 && answers[at] === ToWorker.holdTimers) {
        this.#holdTimers(answers[at + 1] === 1);
        at += 2;
      } else answers[kept++] = answers[at] ?? "";
    }
    answers.length = kept;
    this.#answers = answers;
    this.#nextAnswer = 0;
    if (timeline) timeline.woke();
    else this.#wokenAt = link.engine.now();
  }

  /** A timer that falls due meanwhile waits for the next `receive`, so it cannot starve an answer. */
  nextStep(): (() => unknown) | number {
    const { link, timers, cellCode, work, timeline } = this.#parts;
    if (link.category) return link.category === "completed" ? CELL_COMPLETED : CELL_ENDED;
    const hasAnswer = this.#nextAnswer < this.#answers.length;
    if (hasAnswer && !timeline) return this.#settleNextAnswer;
    // Under a journal these go first, or their steps would depend on when an answer came.
    const own = cellCode.nextStep() ?? work?.nextStep();
    if (own !== undefined) return own;
    if (!timeline) return this.#heldSince === undefined ? timers.takeDue(this.#wokenAt) : Infinity;
    const choice = timeline.choose(hasAnswer, timers.firstDue);
    if (choice === "answer") return this.#settleNextAnswer;
    return choice === "timer" ? timers.takeDue(Infinity) : choice;
  }

  stepEnded(threw: boolean, result: unknown, place: string): void {
    const { link, cellCode, work } = this.#parts;
    if (link.category) return;
    if (threw) return (work ?? cellCode).fail(result, place);
    cellCode.stepEnded(result);
    if (!work && cellCode.hasReturned) cellCode.complete(cellCode.encodeValue());
  }

  #holdTimers(isHeld: boolean): void {
    const { link, timers, timeline } = this.#parts;
    if (timeline) return timeline.hold(isHeld);
    const now = link.engine.now();
    timers.postpone(now - (this.#heldSince ?? now));
    this.#heldSince = isHeld ? now : undefined;
  }

  readonly #settleNextAnswer = (): void => {
    const kind = this.#answers[this.#nextAnswer++];
    const id = this.#answers[this.#nextAnswer++];
    const text = this.#answers[this.#nextAnswer++];
    if (typeof kind === "number" && typeof id === "number" && typeof text === "string") {
      this.#parts.calls.settle(kind, id, text);
    }
  };
}
