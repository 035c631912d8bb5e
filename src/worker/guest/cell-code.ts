/** A module, or a model's text. */
export interface CellCode {
  /** Whether it has run to its last line. Work that it started may still be going on. */
  readonly hasReturned: boolean;
  /** A step of its own. Asked whenever no answer is waiting, and under a journal before every step. */
  nextStep(): (() => unknown) | number | undefined;
  /** A step and its microtasks have run, and the step did not throw. */
  stepEnded(result: unknown): void;
  /** What it has returned, as that is now. */
  encodeValue(): string;
  /** These two end the cell. `place` is where V8 says that a step threw. */
  complete(encodedValue: string): void;
  fail(thrown: unknown, place?: string): void;
}
