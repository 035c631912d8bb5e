// Decides the calls of one `run_code`. The client sees only the code, so it cannot ask about them.
import { visibleLine } from "../../plumbing/terminal.js";
import { HoldableClock } from "../../plumbing/timer.js";
import { Turns } from "../../plumbing/turns.js";
import { shownJson } from "../../tools/checked-input.js";
import { isReadOnly, mayDestroy, type ToolHooks } from "../../tools/tools.js";
import type { Ask } from "./questions.js";

/** Nobody can agree to what they were not shown, so a longer input is declined. */
const MOST_SHOWN_LENGTH = 32_000;

function questionOf(name: string, shown: string, isDestructive: boolean) {
  const warning = isDestructive ? ", which may destroy data," : "";
  const always = {
    type: "boolean",
    title: "Give the same answer to its further calls in this run",
    default: false,
  } as const;
  return {
    message: visibleLine(`Let the code call ${name}${warning} with this input? ${shown}`),
    requestedSchema: { type: "object", properties: { always } } as const,
  };
}

export class Consent {
  /** A person's time counts towards neither the run's limit nor its code's timers. */
  readonly clock = new HoldableClock();
  /** What the model should know of the calls that were declined with no question. */
  readonly advice = new Set<string>();
  readonly #ask: Ask | undefined;
  readonly #standing: Map<string, boolean>;
  readonly #turns = new Turns(1);
  #isUnattended = false;

  /** `trusted` names the tools that need no question. */
  constructor(ask: Ask | undefined, trusted: string[]) {
    this.#ask = ask;
    this.#standing = new Map(trusted.map((name) => [name, true]));
  }

  readonly approve: NonNullable<ToolHooks["approve"]> = async (call, { signal }) => {
    const { name, input } = call;
    if (this.#standing.get(name) || isReadOnly(call)) return true;
    if (!this.#ask) {
      const why = `This client cannot ask its user, so the server must be started with --trust-tool ${name}.`;
      return !mayDestroy(call) || this.#decline(why);
    }
    using _turn = await this.#turns.take(signal);
    const standing = this.#standing.get(name);
    if (standing !== undefined || this.#isUnattended) return standing ?? false;
    const shown = shownJson(input);
    if (shown.length > MOST_SHOWN_LENGTH) {
      return this.#decline(
        `A call of ${name} was declined, since its user can be shown only ${MOST_SHOWN_LENGTH} characters of input.`,
      );
    }
    using _hold = this.clock.hold();
    const { action, content } = await this.#ask(questionOf(name, shown, mayDestroy(call)), signal);
    this.#isUnattended = action === "cancel";
    if (content?.always === true) this.#standing.set(name, action === "accept");
    return action === "accept";
  };

  #decline(why: string): false {
    this.advice.add(why);
    return false;
  }
}
