// Generated jobs fail at some step, and are resumed. The oracle is the list of effects that the job's plan names.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { linesOf, replay } from "../support/journals.js";
import { textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const OPTIONS = {
  numRuns: Number(process.env.SEALRUN_REPLAY_RUNS ?? 30),
  seed: Number(process.env.SEALRUN_REPLAY_SEED ?? 20_261_231),
  endOnFailure: true,
};

const PRELUDES = [
  "",
  "Date.now();",
  "Math.random(); performance.now();",
  "await new Promise((wake) => setTimeout(wake, 2));",
  'store("own", Date.now());',
];

/** Each step makes its calls at once. */
const step = fc.record({
  prelude: fc.constantFrom(...PRELUDES),
  width: fc.integer({ min: 1, max: 3 }),
});
const job = fc
  .tuple(fc.array(step, { minLength: 2, maxLength: 5 }), fc.nat(), fc.nat())
  .map(([steps, at, choice]) => ({
    steps: steps.map(({ prelude, width }, n) => ({
      prelude,
      names: Array.from({ length: width }, (_, k) => `${n}.${k}`),
    })),
    at: 1 + (at % (steps.length - 1)),
    choice,
  }));

const pick = (list, choice) => list[choice % list.length];
const effectsOf = (steps) => steps.flatMap(({ names }) => names);

function sourceOf(steps) {
  const lines = steps.map(({ prelude, names, tool = "act" }) => {
    const calls = names.map((name) => `tools.${tool}("${name}")`);
    return `${prelude} done.push(...(await all([${calls.join()}])));`;
  });
  return `const done = [];
    async function all(calls) { await Promise.allSettled(calls); return Promise.all(calls); }
    ${lines.join("\n")}
    text(done.join());`;
}

const withStep = (steps, at, change) => steps.with(at, { ...steps[at], ...change });
const withBug = (steps, at) => withStep(steps, at, { prelude: `${steps[at].prelude} null.bug;` });

/** Each would have made other calls before the step that failed. */
const REWRITES = [
  (steps, n) => withStep(steps, n, { names: steps[n].names.toSpliced(-1, 1, "other") }),
  (steps, n) => withStep(steps, n, { tool: "other" }),
  (steps, n) => withStep(steps, n, { names: ["extra", ...steps[n].names] }),
  (steps, n) => withStep(steps, n, { names: steps[n].names.slice(1) }),
  (steps, n) => steps.with(n, steps[n + 1]).with(n + 1, steps[n]),
  (steps, n) => steps.slice(0, n),
];

describe("a generated job that failed", function () {
  this.timeout(OPTIONS.numRuns * 15_000);
  const scratch = useScratch();
  let runtime, effects, down;
  let count = 0;
  async function act(name) {
    await sleep(Math.random() * 3);
    if (name === down) throw new Error("503");
    effects.push(name);
    return name;
  }
  before(() => {
    runtime = createRuntime({ root: scratch.root, globals: "web", tools: { act, other: act } });
  });
  after(() => runtime.close());

  const programOf = (steps) =>
    scratch.programOf(
      { [`${++count}.mjs`]: sourceOf(steps) },
      { grants: { tools: ["act", "other"] } },
    );

  async function fail(steps, failingCall) {
    [effects, down] = [[], failingCall];
    const journal = scratch.path(`${++count}.jsonl`);
    assert.equal((await runtime.run(programOf(steps), { journal })).category, "runtime_error");
    down = undefined;
    return journal;
  }

  async function assertFinished(journal, options, steps) {
    const before = fs.readFileSync(journal, "utf8");
    const result = await runtime.resume(journal, options);
    assert.deepEqual([result.cause, textsOf(result)], [undefined, [effectsOf(steps).join()]]);
    assert.deepEqual(effects.toSorted(), effectsOf(steps));
    assert.ok(fs.readFileSync(journal, "utf8").startsWith(before));
    const again = await replay(journal, { root: scratch.root });
    assert.deepEqual([again.replay.difference, again.result.output], [undefined, result.output]);
  }

  const idOf = (journal, name) =>
    linesOf(journal).find(({ inputJson }) => inputJson === `"${name}"`).id;

  it("is finished by a retry, with each effect once", () =>
    fc.assert(
      fc.asyncProperty(job, async ({ steps, at, choice }) => {
        const name = pick(steps[at].names, choice);
        const journal = await fail(steps, name);
        await assertFinished(journal, { retry: [idOf(journal, name)] }, steps);
      }),
      OPTIONS,
    ));

  it("is finished by a retry if a pool made its last call before it saw the failure", async () => {
    const source = `const queue = ["a", "b", "c"];
      async function work() { for (let next; (next = queue.shift()); ) await tools.act(next); }
      await Promise.all([work(), work()]);`;
    const program = scratch.programOf({ "pool.mjs": source }, { grants: { tools: ["act"] } });
    const journal = scratch.path("pool.jsonl");
    const [both, never] = [Promise.withResolvers(), new Promise(() => {})];
    const answers = { a: both.promise, b: both.promise.then(() => assert.fail("503")), c: never };
    const hold = (name) => (name === "b" && both.resolve(sleep(20)), answers[name]);
    await runtime.run(program, { journal, tools: { act: hold } });
    const lines = linesOf(journal).map(({ type, id }) => `${type} ${id}`);
    assert.ok(lines.indexOf("result 2") < lines.indexOf("call 3"), lines.join());
    effects = [];
    const { category } = await runtime.resume(journal, { retry: [2], onDoubt: () => "again" });
    assert.deepEqual([category, effects.length, new Set(effects)], ["completed", 2, new Set("bc")]);
    assert.equal((await replay(journal, { root: scratch.root })).replay.difference, undefined);
  });

  it("is finished by a fix, with each effect once", () =>
    fc.assert(
      fc.asyncProperty(job, async ({ steps, at, choice }) => {
        const journal = await fail(withBug(steps, at));
        const fixed = withStep(steps, at, { prelude: pick(PRELUDES, choice) });
        await assertFinished(journal, { program: programOf(fixed) }, steps);
      }),
      OPTIONS,
    ));

  it("is finished by a retry and a fix together", () =>
    fc.assert(
      fc.asyncProperty(job, async ({ steps, at, choice }) => {
        const name = pick(steps[at - 1].names, choice);
        const journal = await fail(withBug(steps, at), name);
        const options = { retry: [idOf(journal, name)], program: programOf(steps) };
        await assertFinished(journal, options, steps);
      }),
      OPTIONS,
    ));

  it("stops a program that differs earlier before any effect, and can still be fixed", () =>
    fc.assert(
      fc.asyncProperty(
        job,
        fc.constantFrom(...REWRITES),
        async ({ steps, at, choice }, rewrite) => {
          const journal = await fail(withBug(steps, at));
          const before = [[...effects], fs.readFileSync(journal, "utf8")];
          const program = programOf(rewrite(steps, choice % at));
          const { category, cause } = await runtime.resume(journal, { program });
          assert.equal(category, "host_failure");
          assert.match(cause, /stopped before any effect/);
          assert.deepEqual([effects, fs.readFileSync(journal, "utf8")], before);
          await assertFinished(journal, { program: programOf(steps) }, steps);
        },
      ),
      { ...OPTIONS, numRuns: 2 * OPTIONS.numRuns },
    ));
});
