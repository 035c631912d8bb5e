// What a cell has emitted and nobody has read, and the one observer who may be waiting for it.
import type { Ending, Outcome, OutputItem, YieldPolicy } from "../../backend/backend.js";
import { wireRefusal } from "../../contract/refusals.js";
import { startTimer } from "../../plumbing/timer.js";

interface Waiter extends PromiseWithResolvers<Outcome> {
  isStreaming: boolean;
  cancelTimer(): void;
}

export class Observation {
  readonly #cellId: string;
  #unread: OutputItem[] = [];
  #observer: Waiter | undefined;

  constructor(cellId: string) {
    this.#cellId = cellId;
  }

  get isObserved(): boolean {
    return this.#observer !== undefined;
  }

  begin({ yieldMs, isStreaming = false }: YieldPolicy): Promise<Outcome> {
    if (this.#observer) {
      throw wireRefusal(`exec cell ${this.#cellId}`, "already has an active observer");
    }
    const cancelTimer = startTimer(yieldMs, () => this.yield());
    this.#observer = { ...Promise.withResolvers(), isStreaming, cancelTimer };
    if (this.#unread.length > 0) this.#streamSoon();
    return this.#observer.promise;
  }

  emit(item: OutputItem): void {
    if (this.#unread.push(item) === 1) this.#streamSoon();
  }

  /** Does nothing if nobody is observing. */
  yield(): void {
    this.#leave()?.resolve({ state: "yielded", cellId: this.#cellId, output: this.#read() });
  }

  /** Fails the observer. The output stays for the next one. */
  abandon(error: Error): void {
    this.#leave()?.reject(error);
  }

  end(ending: Ending): Outcome {
    const outcome: Outcome = {
      state: "ended",
      cellId: this.#cellId,
      output: this.#read(),
      ...ending,
    };
    this.#leave()?.resolve(outcome);
    return outcome;
  }

  /** After the rest of the messages that came with this one. */
  #streamSoon(): void {
    if (this.#observer?.isStreaming) queueMicrotask(() => this.yield());
  }

  #read(): OutputItem[] {
    const output = this.#unread;
    this.#unread = [];
    return output;
  }

  #leave(): Waiter | undefined {
    const observer = this.#observer;
    this.#observer = undefined;
    observer?.cancelTimer();
    return observer;
  }
}
