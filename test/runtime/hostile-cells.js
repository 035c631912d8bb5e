// Hostile programs. Each row is a name, the source, the ending, and any limits of its own.

const exceeded = (what) => ({
  category: "limit_exceeded",
  error: new RegExp(`^the cell exceeded its ${what} limit of \\d+ `),
});
const threw = (error) => ({ category: "runtime_error", error });
const outOfRoom = (error) => ({ category: "limit_exceeded", error });
const MEMORY = exceeded("memory");

const FILL_HEAP = "const kept = []; for (;;) kept.push({ n: kept.length });";
const NEVER = "await new Promise(() => {});";

export const HOGS = [
  ["a split that aborts V8", `"x".repeat(2 ** 28).split("")`, MEMORY],
  ["one huge array", "new Array(2e8).fill(1)", MEMORY],
  [
    "a resizable buffer",
    `const buffer = new ArrayBuffer(0, { maxByteLength: 2 ** 30 });
     buffer.resize(2 ** 30);
     new Uint8Array(buffer).fill(1);`,
    outOfRoom(/^RangeError: ArrayBuffer.prototype.resize: Out of memory/),
  ],
  [
    "a resizable buffer that grows by steps",
    `const buffer = new ArrayBuffer(0, { maxByteLength: 2 ** 30 });
     for (let size = 0; ; size += 2 ** 20) {
       buffer.resize(size + 2 ** 20);
       new Uint8Array(buffer, size).fill(1);
     }`,
    outOfRoom(/Out of memory|memory limit/),
  ],
  [
    "Intl objects",
    "const kept = []; for (let n = 0; n < 2e5; n++) kept.push(new Intl.DateTimeFormat());",
    MEMORY,
  ],
  ["endless heap growth", FILL_HEAP, MEMORY],
  ["endless Map growth", "const map = new Map(); for (;;) map.set(map.size, {});", MEMORY],
  ["endless string growth", `for (let all = ""; ; ) all += "xy";`, MEMORY],
  ["a doubling string", `for (let all = "x"; ; ) all += all;`, outOfRoom(/Invalid string length/)],
  [
    "endless typed arrays",
    "const kept = []; for (;;) kept.push(new Uint8Array(2 ** 20).fill(1));",
    outOfRoom(/Array buffer allocation failed|memory limit/),
  ],
  ["memory exhausted in a timer", `setTimeout(() => { ${FILL_HEAP} }); ${NEVER}`, MEMORY],
  [
    "multiplying microtasks",
    "const fork = () => { Promise.resolve().then(fork); Promise.resolve().then(fork); }; fork();",
    MEMORY,
  ],
];

export const FLOODS = [
  ["endless output", "for (;;) text('x')", exceeded("output"), { outputItems: 20_000 }],
  [
    "endless large output",
    "for (;;) text('x'.repeat(1e6))",
    exceeded("output"),
    { outputBytes: 8e6 },
  ],
  ["endless notifications", "for (;;) notify('x')", exceeded("output"), { outputItems: 20_000 }],
  ["endless timers", "for (;;) setTimeout(() => {}, 1e6)", exceeded("timer")],
  [
    "endless store writes",
    "for (let n = 0; ; ) store(n++, n)",
    exceeded("store"),
    { storeBytes: 1e6 },
  ],
  [
    "endless awaited calls",
    "for (;;) await tools.echo()",
    exceeded("tool call"),
    { toolCalls: 500 },
  ],
  ["endless open calls", "for (;;) tools.never()", exceeded("tool call"), { toolCalls: 20_000 }],
  [
    "endless tool input",
    "for (;;) tools.never('x'.repeat(1e6))",
    exceeded("tool input"),
    { toolInputBytes: 8e6 },
  ],
  ["a 100 MB tool result", "await tools.sized(100e6)", exceeded("tool result")],
  ["a tool result larger than the heap", "await tools.sized(20e6)", MEMORY, { memoryMb: 16 }],
];

/** Each is a name and a source. Only a time limit or a terminate ends them. */
export const STALLS = [
  ["a busy loop", "for (;;);"],
  ["a busy loop after an await", "await tools.echo(); for (;;);"],
  ["a wait for a distant timer", "await new Promise((wake) => setTimeout(wake, 9e6))"],
  ["a wait for a tool that never answers", "await tools.never()"],
  ["a runaway regular expression", `/(a+)+$/.test("a".repeat(64) + "!")`],
  ["a huge power", "10n ** (10n ** 8n)"],
  ["a search of a sparse array", "new Array(2 ** 32 - 1).indexOf(1)"],
  ["endless microtasks", "for (;;) await null;"],
  ["a chain of timers", `(function again() { setTimeout(again); })(); ${NEVER}`],
  ["endless yields", "for (;;) yield_control();"],
  ["endless writes to one key", "for (;;) store('kept', 0);"],
  ["a thrown toString that loops", "throw { toString() { for (;;); } }"],
  ["a thrown stack that loops", "throw { get stack() { for (;;); } }"],
  ["a stack hook that loops", "Error.prepareStackTrace = () => { for (;;); }; null.x"],
  ["a toJSON that loops", "text({ toJSON() { for (;;); } })"],
];

export const TRICKS = [
  ["a thrown toString that throws", "throw { toString() { throw 1; } }", threw(/^$/)],
  [
    "a thrown stack that throws",
    "throw { get stack() { throw 1; }, toString: () => 'plain' }",
    threw(/^plain$/),
  ],
  [
    "a thrown proxy that is revoked",
    "const { proxy, revoke } = Proxy.revocable({}, {}); revoke(); throw proxy;",
    threw(/^$/),
  ],
  [
    "a toJSON that nests without end",
    "const value = { toJSON: () => [{ ...value }] }; text(value);",
    threw(/Maximum call stack size exceeded/),
  ],
  [
    "replaced built-ins and prototypes",
    `const { defineProperty, ownKeys } = Reflect;
     const owners = [JSON, Reflect, Math, Function.prototype, RegExp.prototype];
     for (const type of [Object, Array, String, Number, Promise, Map, WeakSet]) owners.push(type, type.prototype);
     const slots = owners.flatMap((owner) => ownKeys(owner).map((key) => ({ owner, key })));
     const broken = { __proto__: null, value() { throw "a replacement ran"; } };
     const answer = tools.echo("answer");
     for (let n = 0; n < slots.length; n++) {
       const { owner, key } = slots[n];
       if (key !== "constructor" && key !== "length") defineProperty(owner, key, broken);
     }
     store("note", { text: await answer });
     await new Promise((resolve) => setTimeout(resolve));
     text(load("note"));
     throw load("note").text;`,
    threw(/^answer$/),
  ],
];
