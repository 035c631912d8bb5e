// The kinds of message that a worker sends. src/ipc/messages.ts has their format.

export const FromWorker = {
  /** Sent by native/channel.cc, just before the process ends. */
  outOfMemory: 0,
  /** A `Greeting` as JSON. */
  ready: 1,
  claimed: 2,
  /** Sent by native/seal/compile.cc. For a reference, the size and digest of each file that the parser gets. */
  parsing: 3,
  text: 4,
  /** The number is an index into `IMAGE_DETAILS`. */
  image: 5,
  audio: 6,
  notify: 7,
  yield: 8,
  /** The number is an index into the cell's tools. The text is empty for no input. */
  call: 9,
  /** The key, then the value. The number is the length of the key. */
  store: 10,
  load: 11,
  /** The number is an index into `CATEGORIES`. The text is the error. */
  ended: 12,
  /** The text is the name of a limit. */
  exceeded: 13,
  /** Sent by native/meter.cc as the worker crashes. The text is V8's, and quotes no program. */
  fatal: 14,
  /** The cell's last message. The number is 1 if the worker will take another cell. */
  released: 15,
  /** The cell waits until its client has read what it was sent. */
  pace: 17,
  /** The cell's CPU time in microseconds, a space, and the bytes that it holds. The number is its peak heap in KiB. */
  usage: 18,
  /** The same, from a cell that has begun to wait. */
  resting: 19,
  /**
   * From a journaled cell: the steps of a `Timing`, a semicolon, and its clock, each number with a
   * comma. The number is 1 if the cell is going to sleep, so that no later line will bring it to disk.
   */
  timing: 20,
  /** The number is a `Need`. The text is how many answers the cell has taken, a space, and its clock. */
  timingWanted: 21,
  /** The cell's text is TypeScript or Markdown, so later cells should find the parser warm. */
  parsingText: 23,
  /** Which strict rule the cell is about to fail by, in words that hold nothing of the program's. */
  cause: 22,
  /** A model's code has read `ALL_TOOLS`. */
  describeTools: 24,
} as const;
