/** The functions of native/engine.cc. They trust their arguments, so no program may reach them. */
export interface Engine {
  /** Runs the guest's own script, and returns its value. */
  runGuest(source: string): unknown;
  /** The text of a sealed buffer: over the buffer itself if ASCII, else transcoded once. */
  sealedText(sealedId: number, isAscii: boolean): string;
  /** Parses, links and starts a module. Throws only if it does not parse or link. */
  evaluate(source: string): Promise<unknown>;
  /** False while pending. Throws the reason of a rejected promise. Runs no JavaScript. */
  isFulfilled(promise: Promise<unknown>): boolean;
  /**
   * Calls `receive` with the answers. Then, until `nextStep` gives a number to return: calls the
   * step, drains the microtasks unless it threw, and tells `stepEnded`.
   */
  drive(
    receive: (...answers: Answers) => void,
    nextStep: () => (() => unknown) | number,
    stepEnded: (threw: boolean, result: unknown) => void,
    cell: number,
    ...answers: Answers
  ): number;
  /**
   * Queues a message about the running cell. It leaves when the turn ends, or at the worker's next
   * look at a long one. Lone surrogates become U+FFFD.
   */
  send(kind: number, number: number, text: string): void;
  /** Stops all JavaScript at the next loop or call. */
  terminate(): void;
  forbidEval(): void;
  /** Collects all garbage, and gives its pages back. Runs no JavaScript. */
  shrink(): void;
  /** Milliseconds on a monotonic clock. */
  now(): number;
}

/** The kind, call id and text of each answer to a tool call, end to end. */
export type Answers = (number | string)[];

/** What a turn returns in place of a delay once the cell has ended. */
export const CELL_ENDED = -1;
