// Generated programs in which everything that can differ between runs does.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { cutAfter, linesOf, replay } from "../support/journals.js";
import { useScratch } from "../support/scratch.js";

const RUNS = Number(process.env.SEALRUN_REPLAY_RUNS ?? 25);
const SEED = Number(process.env.SEALRUN_REPLAY_SEED ?? 20_260_417);

const TIME = '{ timeStyle: "full", dateStyle: "full" }';
const reading = fc.constantFrom(
  "Date.now()",
  "+new Date()",
  "Date()",
  "+new (new Date(0).constructor)()",
  "+new (class extends Date {})()",
  "performance.now()",
  "performance.timeOrigin",
  'new Event("e").timeStamp',
  `new Intl.DateTimeFormat(undefined, ${TIME}).format()`,
  'new Intl.DateTimeFormat("en", { fractionalSecondDigits: 3 }).format()',
  'new Intl.DateTimeFormat("en", { fractionalSecondDigits: 3 }).formatToParts()[0].value',
  "Math.random()",
  "crypto.randomUUID()",
  "crypto.getRandomValues(new Uint8Array(40)).toHex()",
  'load("given")',
  'load("own")',
  "(() => { let n = 0; for (const end = performance.now() + 2; performance.now() < end; ) n++; return n })()",
);
const delay = fc.integer({ min: 0, max: 4 });

/** Each is the text of a promise. `note` logs the order in which things happen. */
const { task } = fc.letrec((tie) => {
  const several = fc.array(tie("task"), { minLength: 2, maxLength: 4 });
  return {
    task: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(
        reading.map((value) => `Promise.resolve(note(${value}))`),
        reading.map((value) => `tools.slow(${value} ?? 0).then(note, note)`),
        reading.map((value) => `Promise.resolve(store("own", ${value} ?? 0))`),
        delay.map((ms) => `sleep(${ms}).then(() => note("slept ${ms}"))`),
        delay.map((ms) => `sleep(Math.random() * ${ms}).then(() => note(log.length))`),
        delay.map((ms) => `aborted(${ms}).then(note)`),
      ),
      several.map((tasks) => `Promise.all([${tasks}])`),
      several.map((tasks) => `race([${tasks}])`),
      several.map((tasks) => `(async () => { await ${tasks.join("; await ")} })()`),
      tie("task").map((inner) => `ticking(() => ${inner})`),
    ),
  };
});

/** One that does not await the losers of its races may fail, and must then do so in a replay too. */
const AWAIT_LOSERS = "for (const each of racers) await each;";
const program = fc.tuple(fc.array(task, { minLength: 2, maxLength: 5 }), fc.boolean()).map(
  ([tasks, awaitsLosers]) => `const log = [], racers = [];
    const race = (list) => (racers.push(...list), Promise.race(list));
    const note = (value) => { log.push(value); if (log.length % 3 === 0) text(String(value)); };
    const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
    const aborted = (ms) => new Promise((wake) => AbortSignal.timeout(ms).onabort = () => wake("aborted"));
    const ticking = (work) => { const id = setInterval(() => log.push("tick"), 1); return work().finally(() => clearInterval(id)); };
    await Promise.all([${tasks.join(",\n")}]);
    ${awaitsLosers ? AWAIT_LOSERS : ""}
    await tools.slow(log).catch(note);
    text(JSON.stringify(log));`,
);

function assertEnded({ category, error, cause }, source) {
  if (source.includes(AWAIT_LOSERS) || category === "completed") {
    assert.equal(category, "completed");
  } else assert.match(cause ?? error.message, /timer still held work/);
}

async function slow(input) {
  if (Math.random() < 0.8) await sleep(Math.random() * 4);
  if (Math.random() < 0.2) throw new Error(`failed ${Math.random()}`);
  return [typeof input, Math.random()];
}

describe("a generated program", function () {
  this.timeout(RUNS * 15_000);
  const scratch = useScratch();
  const tools = { slow };
  let runtime;
  let count = 0;
  before(() => (runtime = createRuntime({ root: scratch.root, tools, globals: "web" })));
  after(() => runtime.close());

  async function record(kind, source) {
    const options = { journal: scratch.path(`${++count}.jsonl`), store: { given: Math.random() } };
    const run = {
      raw: () => runtime.runRaw(source, options),
      code: () => runtime.runCode(source, options),
      reference: () => runtime.run(scratch.program(`${count}.mjs`, source), options),
    }[kind];
    return { ...(await run()), journal: options.journal };
  }
  const kinds = fc.constantFrom("raw", "code", "reference");

  it("gives the same output in its replay as in its run", () =>
    fc.assert(
      fc.asyncProperty(kinds, program, async (kind, source) => {
        const run = await record(kind, source);
        const { result, replay: checked } = await replay(run.journal, { root: scratch.root });
        assert.equal(checked.difference, undefined);
        assertEnded(run, source);
        assert.equal(result.category, run.category);
        assert.deepEqual(result.output, run.output);
        assert.ok(checked.hasSameOutput);
      }),
      { numRuns: RUNS, seed: SEED, endOnFailure: true },
    ));

  it("resumes from any line of its journal, and the whole then replays", () =>
    fc.assert(
      fc.asyncProperty(kinds, program, fc.nat(), async (kind, source, place) => {
        const { journal } = await record(kind, source);
        const cut = cutAfter(journal, 1 + (place % (linesOf(journal).length - 1)));
        const before = fs.readFileSync(cut, "utf8");
        const resumed = await runtime.resume(cut, { onDoubt: () => "again" });
        assertEnded(resumed, source);
        assert.ok(fs.readFileSync(cut, "utf8").startsWith(before));
        const { result, replay: checked } = await replay(cut, { root: scratch.root });
        assert.equal(checked.difference, undefined);
        assert.deepEqual([result.category, result.output], [resumed.category, resumed.output]);
      }),
      { numRuns: RUNS, seed: SEED, endOnFailure: true },
    ));
});
