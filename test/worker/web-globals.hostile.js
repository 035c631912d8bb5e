import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { textsOf } from "../support/processes.js";

const NEVER = "await new Promise(() => {})";
const HOGS = [
  ["a flood of lines", "for (;;) console.log('x'.repeat(1e5))", /output limit/],
  ["one huge line", "console.log('x'.repeat(2e7), [])", /output limit|memory limit/],
  ["endless intervals", "for (;;) setInterval(() => {}, 1)", /timer/],
  ["endless timeout signals", "for (;;) AbortSignal.timeout(1e6)", /timer/],
  ["an endless interval", `setInterval(() => {}); ${NEVER}`, /time limit/],
  [
    "endless microtasks",
    `(function again() { queueMicrotask(again) })(); ${NEVER}`,
    /time limit|memory limit/,
  ],
  [
    "an endless listener",
    "const t = new EventTarget(); t.addEventListener('a', () => { for (;;); }); t.dispatchEvent(new Event('a'))",
    /time limit/,
  ],
  [
    "doubling clones",
    "for (let a = ['x']; ; ) a = [a, structuredClone(a)]",
    /time limit|memory limit/,
  ],
  [
    "clones of a buffer",
    "const a = [new ArrayBuffer(2 ** 22)]; for (;;) a.push(structuredClone(a[0]))",
    /allocation failed|memory limit/,
  ],
  [
    "a clone with no bottom",
    "const deep = () => ({ get a() { return deep() } }); structuredClone(deep())",
    /call stack/,
  ],
  [
    "a log that shows one array many times",
    "let a = [1]; for (let n = 0; n < 99; n++) a = [a, a]; console.dir(a, { depth: null })",
    /time limit|memory limit|Invalid string/,
  ],
];

/** Every method of these gives `result` from now on. */
const replacing = (owner, result) => `{
  const owner = ${owner}, result = ${result};
  const keys = Reflect.ownKeys(owner).filter((key) => typeof Reflect.getOwnPropertyDescriptor(owner, key).value === "function");
  const { set } = Reflect;
  for (let index = 0; index < keys.length; index++) set(owner, keys[index], () => result);
}`;
const USES = [
  "console.log('a', 1)",
  "console.log('%s', [1], new Error('a'))",
  "console.group('a'), console.log({})",
  "console.table([{ a: 1 }])",
  "structuredClone(new Map())",
  "console.log(Buffer.from('é').toString('base64'), Buffer.alloc(4, 'ab'))",
  "AbortSignal.any([AbortSignal.timeout(1)])",
  "new AbortController().abort()",
  "queueMicrotask(() => {}), performance.now()",
  "clearInterval(setInterval(() => {}, 1, 2))",
];
const USE_ALL = USES.map((use) => `try { ${use} } catch {}`).join("\n");

describe("hostile use of the web globals", () => {
  let runtime;
  before(() => {
    runtime = createRuntime({
      globals: "web",
      limits: { timeoutMs: 1500, memoryMb: 64, outputBytes: 1e6, timers: 1000 },
    });
  });
  after(() => runtime.close());
  afterEach(async () => {
    assert.deepEqual(textsOf(await runtime.runRaw("text(structuredClone([1]))")), ["[1]"]);
  });

  for (const [name, source, error] of HOGS) {
    it(`is stopped: ${name}`, async () => {
      assert.match((await runtime.runRaw(source)).error, error);
    });
  }

  it("cannot log past the limit of runCode", async () => {
    const { logs, value } = await runtime.runCode(
      "for (let n = 0; n < 500; n++) console.log({ a: 'x'.repeat(1000) }); return 1",
    );
    assert.equal(value, 1);
    assert.ok(logs.map(({ text }) => text).join("").length < 66_000);
  });

  for (const owner of [
    "Array.prototype",
    "String.prototype",
    "Function.prototype",
    "Map.prototype",
    "RegExp.prototype",
    "Object",
    "Reflect",
  ]) {
    it(`survives replaced methods of ${owner}, before or after loading`, async () => {
      for (const result of ["7", "{ length: 1 }", "undefined"]) {
        for (const first of ["", USE_ALL]) {
          const ending = await runtime.runRaw(
            `${first}${replacing(owner, result)}${USE_ALL} text("done")`,
          );
          assert.deepEqual(
            [ending.category, textsOf(ending)],
            ["completed", ["done"]],
            ending.error,
          );
        }
      }
    });
  }

  it("gains only narrow functions by standing in for a library", async () => {
    const lines = [];
    const ending = await runtime.runRaw(
      `const given = [], { defineProperty } = Object;
      const impostor = (...args) => (given.push(...args), {});
      Object.defineProperty = (owner, key, slot) =>
        defineProperty(owner, key, key === "default" ? { value: impostor } : slot);
      structuredClone; console.log({});
      Object.defineProperty = defineProperty;
      const [host, log] = given;
      text(Object.values(host).every((member) => typeof member === "function" && !String(member).includes("[native code]")));
      text(["guest", "parser", "absent", "__proto__", "constructor"].map((name) => typeof host.global(name)).join());
      log({}, { length: 0, toString: () => "text" }); log("log", 7);`,
      { onNotification: (text) => lines.push(text) },
    );
    assert.deepEqual(textsOf(ending), ["true", Array(5).fill("undefined").join()], ending.error);
    assert.deepEqual(lines, ["text", "7"]);
  });

  it("survives a stack that overflows while a library loads", async () => {
    const ending = await runtime.runRaw(`let tries = 0;
      (function dive() { try { dive() } catch (error) { if (tries++ > 300) return; ${USE_ALL} throw error } })();
      text(new Event("a").type)`);
    assert.deepEqual(textsOf(ending), ["a"], ending.error);
  });
});
