// Ends a strict cell, which may complete only if it leaves nothing undone and no failure unseen.
//
// It waits for its calls. It does not wait for timers alone, since the loser of a `Promise.race` is
// one. It fires those at once with every effect blocked: a timer that then tries one was holding work.
import type { Rules } from "../../contract/rules.js";
import { FromWorker } from "../../ipc/messages.js";
import type { CellCode } from "./cell-code.js";
import type { FailedResults } from "./helpers/failed-results.js";
import type { Timers } from "./helpers/timers.js";
import type { ToolCalls } from "./helpers/tools.js";
import { indexOf, NativeError, setForEach, slice } from "./intrinsics.js";
import type { Link } from "./link.js";
import { errorText } from "./values/text.js";

const NEVER_SETTLES =
  "The code awaits a promise that nothing can settle: no tool call or timer is pending.";
const HELD_BY_TIMER =
  "The code ended while a timer still held work, which was not done. The calls that it made before are not undone. Await that work, or clear the timer.";
const EXIT_WITH_CALL = "exit() was called before a tool call had its answer. Await the call first.";
const CALL_IN_VALUE = "A tool was called while the value was being read. Await the call first.";
const UNHANDLED = "A promise was rejected, and nothing handled it.";

/** Timers that go on for this many rounds may never stop, and nothing shows what they would do. */
const MOST_EXTRA_TIMERS = 1000;

interface Parts {
  rules: Rules;
  link: Link;
  calls: ToolCalls;
  timers: Timers;
  failures: FailedResults;
  cellCode: CellCode;
  /** The engine keeps each rejected promise here until it has a handler. */
  rejections: Set<Promise<unknown>>;
}

export class UnfinishedWork {
  readonly #parts: Parts;
  /** Set while timers are fired early. The value is what the program had returned before that. */
  #trial: { value: string; timersLeft: number } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.link.beforeEffect = (kind, text) => this.#beforeEffect(kind, text);
  }

  /** Undefined while there is something to wait for. */
  nextStep(): (() => unknown) | number | undefined {
    const { calls, timers, cellCode } = this.#parts;
    const trial = this.#trial;
    if (trial) {
      const goesOn = timers.size > 0 && trial.timersLeft-- > 0;
      return goesOn ? timers.takeDue(Infinity) : () => this.#endTrial(trial.value);
    }
    if (calls.openCount > 0 || (!cellCode.hasReturned && timers.size > 0)) return undefined;
    return () => this.#finish();
  }

  /** A step threw. */
  fail(thrown: unknown, place?: string): void {
    if (!this.#trial) return this.#parts.cellCode.fail(thrown, place);
    const text = `${errorText(thrown)}\n`;
    this.#breach(
      HELD_BY_TIMER,
      `When fired early, it threw ${slice(text, 0, indexOf(text, "\n"))}`,
    );
  }

  /** Returns only if the cell may complete now. Pending timers are what `exit()` is for. */
  beforeExit(): void {
    const { rules, link, calls, cellCode } = this.#parts;
    if (!rules.finishesWork) return;
    if (this.#trial) this.#breach(HELD_BY_TIMER);
    else if (calls.openCount > 0) this.#breach(EXIT_WITH_CALL);
    else {
      try {
        this.#throwUnhandled();
        this.#requireFailuresSeen();
      } catch (reason) {
        cellCode.fail(reason);
      }
    }
    if (link.category) link.halt();
  }

  #beforeEffect(kind: number, text: string): void {
    const { link, failures } = this.#parts;
    if (this.#trial) this.#breach(HELD_BY_TIMER);
    else if (kind === FromWorker.call) this.#requireFailuresSeen();
    else if (kind === FromWorker.text || kind === FromWorker.notify) failures.notePrinted(text);
    // An exception could be caught, and the program would then go on.
    if (link.category) link.halt();
  }

  #finish(): void {
    const { rules, link, calls, timers, failures, cellCode } = this.#parts;
    this.#throwUnhandled();
    if (!cellCode.hasReturned) return this.#breach(NEVER_SETTLES);
    const value = cellCode.encodeValue();
    if (!rules.finishesWork) return cellCode.complete(value);
    if (calls.openCount > 0) return this.#breach(CALL_IN_VALUE);
    failures.notePrinted(value);
    this.#requireFailuresSeen();
    if (link.category) return;
    if (timers.size === 0) cellCode.complete(value);
    else this.#trial = { value, timersLeft: timers.size + MOST_EXTRA_TIMERS };
  }

  #endTrial(value: string): void {
    const { timers, cellCode } = this.#parts;
    this.#throwUnhandled();
    if (timers.size > 0 || cellCode.encodeValue() !== value) return this.#breach(HELD_BY_TIMER);
    this.#trial = undefined;
    cellCode.complete(value);
  }

  #throwUnhandled(): void {
    const { link, rejections } = this.#parts;
    setForEach(rejections, (rejected) => {
      link.engine.send(FromWorker.cause, 0, UNHANDLED);
      link.engine.isFulfilled(rejected);
    });
  }

  #requireFailuresSeen(): void {
    const unseen = this.#parts.failures.firstUnseen;
    if (!unseen) return;
    const cause = `The code did not look at its result after call ${unseen.id}, to ${unseen.tool}, failed. Test isError as soon as a result arrives.`;
    this.#breach(cause, unseen.reason && `The tool said: ${unseen.reason}`);
  }

  /** The cause is told of a reference too, so only the detail may hold what the program saw or threw. */
  #breach(cause: string, detail?: string): void {
    const { link, cellCode } = this.#parts;
    this.#trial = undefined;
    link.engine.send(FromWorker.cause, 0, cause);
    cellCode.fail(new NativeError(detail ? `${cause} ${detail}` : cause));
  }
}
