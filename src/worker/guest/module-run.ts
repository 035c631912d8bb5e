// A cell's module, which the engine compiles and runs as the first step.
import type { CellCode } from "./cell-code.js";
import type { ToolCalls } from "./helpers/tools.js";
import { matches } from "./intrinsics.js";
import type { Link } from "./link.js";
import { errorText } from "./values/text.js";

const HAS_FRAME = /\n {4}at /;

export class ModuleRun implements CellCode {
  hasReturned = false;
  readonly #link: Link;
  readonly #calls: ToolCalls;
  #module: Promise<unknown> | undefined;

  constructor(link: Link, calls: ToolCalls) {
    this.#link = link;
    this.#calls = calls;
  }

  nextStep(): undefined {}

  stepEnded(result: unknown): void {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the first step gives it
    this.#module ??= result as Promise<unknown>;
    try {
      this.hasReturned = this.#link.engine.isFulfilled(this.#module);
    } catch (reason) {
      this.fail(reason);
    }
  }

  encodeValue(): string {
    return "";
  }

  complete(): void {
    this.#link.end("completed");
  }

  /** Only the first step can throw before there is a module, and only the engine gives a place. */
  fail(thrown: unknown, place?: string): void {
    const isUnparsed = !this.#module && place !== undefined;
    this.#link.end(isUnparsed ? "syntax_error" : "runtime_error", this.#describe(thrown, place));
  }

  /** A tool rejects with a string, and neither that nor a syntax error has a stack of its own. */
  #describe(thrown: unknown, place = ""): string {
    const text = errorText(thrown);
    if (!this.#calls.isTraced || matches(HAS_FRAME, text)) return text;
    return text + (this.#calls.framesOf(thrown) ?? (place && `\n    at ${place}`));
  }
}
