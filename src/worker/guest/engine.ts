/** What native/engine.cc gives the guest. These functions trust their arguments, so no program may reach them. */
export interface Engine {
  /** False while pending. Throws the reason of a rejected promise. Runs no JavaScript. */
  isFulfilled(promise: Promise<unknown>): boolean;
  /**
   * Queues a message about the running cell. It leaves when the cell waits or is stopped, or after
   * 10 ms of computing. Lone surrogates become U+FFFD.
   */
  send(kind: number, number: number, text: string): void;
  /** Sends a message, and blocks until the runtime replies. */
  ask(kind: number, number: number, text: string): string;
  /** Runs src/worker/libraries/NAME.ts, and returns its default export. The name must exist. */
  // oxlint-disable-next-line typescript/no-unnecessary-type-parameters -- the caller names the module
  load<Module extends { default: unknown }>(name: string): Module["default"];
  /** Queues what the cell has used so far. */
  sendUsage(): void;
  /** Sends what is queued, and ends the worker. */
  exit(): never;
  /** Milliseconds on a monotonic clock. */
  now(): number;
  /** Fills up to 64 KiB with the kernel's random bytes. False if it could not. It checks its argument. */
  fillRandom(bytes: Uint8Array): boolean;
  /** Whether V8's structured clone takes this object, its members aside. It checks its argument. */
  isCloneable(value: object): boolean;
}

/**
 * What the guest gives native/engine.cc. It calls `admit` and runs the module as the first step.
 * Then it runs steps until `nextStep` gives how long to sleep, and after the sleep calls `receive`.
 */
export type GuestHooks = [
  admit: (setupJson: string) => void,
  receive: (...answers: Answers) => void,
  nextStep: () => (() => unknown) | number,
  stepEnded: (threw: boolean, result: unknown, place?: string) => void,
  /** The first is for a parser's context. The second gives its answer to a cell that needed it. */
  parse: (text: string, readingJson: string) => string,
  receiveParsed: (parsedJson: string) => void,
  /** If this is set, the engine keeps every rejected promise that has no handler in it. */
  rejections: Set<Promise<unknown>> | undefined,
];

/** The kind, call id and text of each answer to a tool call, end to end. */
export type Answers = (number | string)[];

/** What a turn returns in place of a delay once the cell has ended. */
export const CELL_ENDED = -1;
/** The same for a module that was fulfilled. Nothing of such a cell is left to run. */
export const CELL_COMPLETED = -2;
/** What the first turn of a `runCode` cell returns if its text has to go to the parser. */
export const NEEDS_PARSER = -3;
