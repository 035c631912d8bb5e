// The cells of the chaos run.
import { HOGS, STALLS } from "../../test/runtime/hostile-cells.js";

export const tools = {
  echo: (input) => input,
  never: () => new Promise(() => {}),
};

/** Each gives a program, and the text that it must print, for a number that no other cell has. */
export const INNOCENT = [
  (n) => [`text(${n} * 2)`, `${n * 2}`],
  (n) => [`text(await tools.echo(${n}))`, `${n}`],
  (n) => [
    `text((await Promise.all([1, 2, 3].map((k) => tools.echo(${n} + k)))).join())`,
    `${n + 1},${n + 2},${n + 3}`,
  ],
  (n) => [`await new Promise((wake) => setTimeout(wake, ${n % 20})); text(${n})`, `${n}`],
  (n) => [`store("n", ${n}); text(load("n"))`, `${n}`],
  (n) => [
    `text(Array.from({ length: 2000 }, (_, k) => ({ k })).reduce((sum, { k }) => sum + k, ${n}))`,
    `${n + 1_999_000}`,
  ],
  (n) => [
    `text([typeof left, [].left, ${n}].join()); globalThis.left = Array.prototype.left = 1`,
    `undefined,,${n}`,
  ],
];

const UNSTOPPABLE = ["a huge power", "a search of a sparse array"];
const STOPPED_BY_V8 = ["endless heap growth", "endless typed arrays"];
const sourcesOf = (rows, isWanted) =>
  rows.filter(([name]) => isWanted(name)).map(([, source]) => source);

/** `share` is out of 100 hostile cells. */
export const HOSTILE = [
  {
    kind: "loop",
    share: 46,
    sources: sourcesOf(STALLS, (name) => !UNSTOPPABLE.includes(name)),
    limits: { timeoutMs: 25 },
    ending: "timed_out",
  },
  {
    kind: "flood",
    share: 42,
    sources: [
      "for (;;) text('x')",
      "for (;;) text('x'.repeat(1e5))",
      "for (;;) notify('x')",
      "for (;;) setTimeout(() => {}, 1e6)",
      "for (let n = 0; ; ) store(n++, n)",
      "for (;;) tools.never()",
      "for (;;) tools.never('x'.repeat(1e5))",
    ],
    limits: {
      outputItems: 1000,
      outputBytes: 1e6,
      timers: 1000,
      storeBytes: 1e5,
      toolCalls: 500,
      toolInputBytes: 1e6,
    },
    ending: "limit_exceeded",
  },
  {
    kind: "unstoppable",
    share: 4,
    sources: sourcesOf(STALLS, (name) => UNSTOPPABLE.includes(name)),
    limits: { timeoutMs: 25 },
    ending: "timed_out",
  },
  {
    kind: "hog",
    share: 4,
    sources: sourcesOf(HOGS, (name) => STOPPED_BY_V8.includes(name)),
    limits: { memoryMb: 16 },
    ending: "limit_exceeded",
  },
  {
    kind: "abort",
    share: 4,
    sources: sourcesOf(HOGS, (name) => !STOPPED_BY_V8.includes(name)),
    limits: { memoryMb: 16 },
    ending: "limit_exceeded",
  },
];
