// Decides the calls of one `run_code`. The client sees only the code, so it cannot ask about them.
import { cutJson } from "../../code/cut.js";
import { visibleLine } from "../../plumbing/terminal.js";
import { HoldableClock } from "../../plumbing/timer.js";
import { Turns } from "../../plumbing/turns.js";
import { shownJson } from "../../tools/checked-input.js";
import type { ToolHooks } from "../../tools/tools.js";
import type { Ask } from "./questions.js";

const MOST_SHOWN_LENGTH = 4000;

function questionOf(name: string, input: unknown, isDestructive: boolean) {
  const shown = JSON.stringify(cutJson(JSON.parse(shownJson(input)), MOST_SHOWN_LENGTH));
  const warning = isDestructive ? ", which may destroy data," : "";
  const always = {
    type: "boolean",
    title: "Allow its further calls in this run too",
    default: false,
  } as const;
  return {
    message: visibleLine(`Let the code call ${name}${warning} with this input? ${shown}`),
    requestedSchema: { type: "object", properties: { always } } as const,
  };
}

export class Consent {
  /** For the run's time limit, towards which a person's time does not count. */
  readonly clock = new HoldableClock();
  /** The destructive tools that were refused because the client cannot ask. */
  readonly unasked = new Set<string>();
  readonly #ask: Ask | undefined;
  readonly #allowed: Set<string>;
  readonly #turns = new Turns(1);
  #isUnattended = false;

  /** `trusted` names the tools that need no question. */
  constructor(ask: Ask | undefined, trusted: Iterable<string>) {
    this.#ask = ask;
    this.#allowed = new Set(trusted);
  }

  readonly approve: NonNullable<ToolHooks["approve"]> = async (call, { signal }) => {
    const { name, input, annotations } = call;
    const isDestructive = annotations?.destructiveHint === true;
    if (this.#allowed.has(name) || (annotations?.readOnlyHint === true && !isDestructive)) {
      return true;
    }
    if (!this.#ask) {
      if (isDestructive) this.unasked.add(name);
      return !isDestructive;
    }
    using _turn = await this.#turns.take(signal);
    if (this.#allowed.has(name)) return true;
    if (this.#isUnattended) return false;
    using _hold = this.clock.hold();
    const { action, content } = await this.#ask(questionOf(name, input, isDestructive), signal);
    this.#isUnattended = action === "cancel";
    if (action === "accept" && content?.always === true) this.#allowed.add(name);
    return action === "accept";
  };
}
