/** What native/engine.cc gives the guest. These functions trust their arguments, so no program may reach them. */
export interface Engine {
  /** False while pending. Throws the reason of a rejected promise. Runs no JavaScript. */
  isFulfilled(promise: Promise<unknown>): boolean;
  /**
   * Queues a message about the running cell. It leaves when the turn ends, or at the worker's next
   * look at a long one. Lone surrogates become U+FFFD.
   */
  send(kind: number, number: number, text: string): void;
  /** Stops all JavaScript at the next loop or call. */
  terminate(): void;
  /** Milliseconds on a monotonic clock. */
  now(): number;
}

/**
 * What the guest gives native/engine.cc. A turn calls `receive`, and then runs steps until
 * `nextStep` gives how long to sleep. The first turn calls `admit`, and runs the module as a step.
 */
export type GuestHooks = [
  admit: (setupJson: string) => void,
  receive: (...answers: Answers) => void,
  nextStep: () => (() => unknown) | number,
  stepEnded: (threw: boolean, result: unknown) => void,
];

/** The kind, call id and text of each answer to a tool call, end to end. */
export type Answers = (number | string)[];

/** What a turn returns in place of a delay once the cell has ended. */
export const CELL_ENDED = -1;
