// Tells the host which of Codex's answers are the tools' own, and so may go into a journal: those
// after which Codex and the target still answered, and nobody had interrupted the run.
import { messageOf, SealrunError } from "../../contract/errors.js";
import type { PlanDirectory } from "./plan.js";

export class AnswerConfirmer {
  readonly #plan: PlanDirectory;
  readonly #ping: () => Promise<unknown>;
  readonly #failure = new AbortController();
  /** Once this is aborted, the run must be cancelled. */
  readonly failure: AbortSignal = this.#failure.signal;
  #wanted = 0;
  #isBusy = false;

  constructor(plan: PlanDirectory, ping: () => Promise<unknown>) {
    this.#plan = plan;
    this.#ping = ping;
  }

  /** For the first `count` answers. Those that come together share a ping. */
  confirm(count: number, cancellation: AbortSignal): void {
    this.#wanted = count;
    if (!this.#isBusy) void this.#catchUp(cancellation);
  }

  async #catchUp(cancellation: AbortSignal): Promise<void> {
    this.#isBusy = true;
    try {
      for (let count = 0; count < this.#wanted;) {
        count = this.#wanted;
        await this.#ping();
        if (cancellation.aborted) return;
        this.#plan.confirm(count);
      }
      this.#isBusy = false;
    } catch (cause) {
      if (cancellation.aborted) return;
      const message = `a call's answer could not be trusted (${messageOf(cause)})`;
      this.#failure.abort(new SealrunError("outcome_unknown", message, { cause }));
    }
  }
}
