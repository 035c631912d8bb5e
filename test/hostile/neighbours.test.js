// No cell dies, or is blamed, for what another cell does.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import * as sinon from "sinon";
import {
  CHECKOUT,
  isAlive,
  node,
  procNumber,
  textsOf,
  until,
  workersOf,
} from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const times = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const tally = (results) =>
  Object.fromEntries(
    Object.entries(Object.groupBy(results, ({ category, error }) => error ?? category)).map(
      ([ending, group]) => [ending, group.length],
    ),
  );
const compute = (steps) =>
  `let x = 0; for (let n = 0; n < ${steps}; n++) x = (x * 31 + n) | 0; text(x);`;
const UNSTOPPABLE = ["10n ** (10n ** 8n)", "new Array(2 ** 32 - 1).lastIndexOf(1)"];

/** A program that computes for about this long on this machine. */
async function computing(cpuMs) {
  await using runtime = createRuntime();
  const { usage } = await runtime.runRaw(compute(1e8));
  return compute(Math.round((1e8 * cpuMs) / usage.cpuMs));
}

/** A cell that waits for its tool until it is released. */
async function startWaiting(runtime, options) {
  const [called, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const tools = { hold: () => (called.resolve(), released.promise) };
  const result = runtime.runRaw("await tools.hold()", { ...options, tools });
  await called.promise;
  return { finish: () => (released.resolve(), result) };
}

describe("an innocent cell", function () {
  this.timeout(180_000);
  const scratch = useScratch();
  afterEach(() => sinon.restore());

  it("is one of 128 that compute at once, spread over every worker", async () => {
    const source = await computing(300);
    await using runtime = createRuntime();
    const running = times(128, () => runtime.runRaw(source));
    await until(() => runtime.counters.isolatesClaimed === 128, 120_000);
    const threads = workersOf().map((pid) => procNumber(pid, "status", "Threads"));
    assert.deepEqual(tally(await running), { completed: 128 });
    assert.equal(threads.length, 8);
    assert.ok(Math.max(...threads) < 48, `threads: ${threads}`);
  });

  it("is charged only its own CPU time among 64 on two workers", async () => {
    const source = await computing(100);
    await using runtime = createRuntime({ limits: { workers: 2, cpuMs: 300 } });
    assert.deepEqual(tally(await times(64, () => runtime.runRaw(source))), { completed: 64 });
  });

  it("outlives the cancellation of a reference among large ones", async () => {
    const large = scratch.program("large.mjs", `${"// padding\n".repeat(1.7e6)}text("é")`);
    const waiting = scratch.program("waiting.mjs", "await tools.hold()");
    const [called, released] = [Promise.withResolvers(), Promise.withResolvers()];
    const tools = { hold: () => (called.resolve(), released.promise) };
    await using runtime = createRuntime({ root: scratch.root, tools, limits: { workers: 1 } });
    const bystander = runtime.run(waiting);
    await called.promise;
    const [worker] = workersOf();
    const others = times(8, () => runtime.run(large));
    // However fast this machine is, the worker's word on the cancelled one is now late.
    process.kill(worker, "SIGSTOP");
    const cancelled = runtime.run(large, { signal: AbortSignal.timeout(5) });
    await sleep(400);
    process.kill(worker, "SIGCONT");
    assert.equal((await cancelled).category, "cancelled");
    const results = await others;
    released.resolve();
    assert.deepEqual(tally([...results, await bystander]), { completed: 9 });
  });

  it("is not killed for what others leave behind", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 32 } });
    const waiting = await startWaiting(runtime);
    const source = `const rows = Array.from({ length: 3e4 }, (_, n) => ({ n, text: "row " + n }));
      await new Promise((wake) => setTimeout(wake, 200)); text(rows.length);`;
    for (let batch = 0; batch < 5; batch++) {
      assert.deepEqual(tally(await times(60, () => runtime.runRaw(source))), { completed: 60 });
    }
    assert.equal((await waiting.finish()).category, "completed");
  });

  for (const source of UNSTOPPABLE) {
    it(`is one of 100 beside ${source}`, async () => {
      await using runtime = createRuntime();
      const short = "await new Promise((wake) => setTimeout(wake, 1500)); text(1)";
      const hostile = runtime.runRaw(source, { limits: { timeoutMs: 200 } });
      assert.deepEqual(tally(await times(100, () => runtime.runRaw(short))), { completed: 100 });
      assert.equal((await hostile).category, "timed_out");
    });
  }

  it("finishes beside a stuck cell, whose thread is demoted and whose worker then ends", async () => {
    await using runtime = createRuntime({ limits: { workers: 1 } });
    const waiting = await startWaiting(runtime);
    const [worker] = workersOf();
    await runtime.runRaw(UNSTOPPABLE[1], { limits: { timeoutMs: 100 } });
    const niceOf = (id) =>
      readFileSync(`/proc/${worker}/task/${id}/stat`, "utf8").split(") ")[1].split(" ")[16];
    await until(
      () => readdirSync(`/proc/${worker}/task`).filter((id) => niceOf(id) === "19").length === 1,
    );
    assert.equal((await runtime.runRaw("1")).category, "completed");
    assert.equal(workersOf().length, 2);
    assert.equal((await waiting.finish()).category, "completed");
    await until(() => !isAlive(worker));
  });

  it("is spared another tenant's abort, even with one worker", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 32 } });
    const results = await times(40, (index) =>
      index % 10 === 3
        ? runtime.runRaw(`"x".repeat(2 ** 28).split("")`, { tenant: `hostile ${index}` })
        : runtime.runRaw("await new Promise((wake) => setTimeout(wake, 50))", { tenant: "quiet" }),
    );
    assert.deepEqual(tally(results), {
      completed: 36,
      "the cell exceeded its memory limit of 32 MB": 4,
    });
  });

  it("is not blamed when a neighbour takes the worker's memory", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 32 } });
    const waiting = await startWaiting(runtime);
    await sleep(100);
    const hog =
      "const b = new ArrayBuffer(0, { maxByteLength: 2 ** 30 }); b.resize(2 ** 30); new Uint8Array(b).fill(1)";
    assert.equal((await runtime.runRaw(hog)).category, "limit_exceeded");
    const { category, cause } = await waiting.finish();
    assert.equal(category, "host_failure");
    assert.match(cause, /another cell .* tenant/);
  });

  it("is not blamed when a waiting neighbour has left it too little memory", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 64 } });
    const [started, filled] = [Promise.withResolvers(), Promise.withResolvers()];
    const innocent = runtime.runRaw("await tools.hold(); new Uint8Array(55e6).fill(1); for (;;);", {
      tools: { hold: () => (started.resolve(), filled.promise) },
      signal: AbortSignal.timeout(20_000),
    });
    await started.promise;
    const hog = runtime.runRaw(
      `const b = new ArrayBuffer(0, { maxByteLength: 170e6 }); b.resize(170e6);
       new Uint8Array(b).fill(1); await tools.hold(); text(b.byteLength)`,
      { tools: { hold: () => new Promise(() => setTimeout(() => filled.resolve(), 300)) } },
    );
    const { category, cause } = await innocent;
    assert.equal(category, "host_failure");
    assert.match(cause, /its cells together/);
    await hog;
  });

  it("gets the worker that is still starting when the idle sweep comes", async () => {
    const clock = sinon.useFakeTimers({ toFake: ["setInterval"] });
    await using runtime = createRuntime({ limits: { workers: 2 } });
    clock.restore();
    const waiting = await startWaiting(runtime);
    const second = runtime.runRaw("1");
    const started = await until(() => workersOf().length === 2 && workersOf());
    clock.tick(60_000);
    assert.equal((await second).category, "completed");
    assert.deepEqual(workersOf(), started);
    await waiting.finish();
  });
});

describe("the runtime's memory budget", function () {
  this.timeout(180_000);

  // In each case the sessions together hold well over 512 MB.
  for (const [count, what, statement] of [
    [40, "store", `store("k", "x".repeat(50e6))`],
    [12, "store text that takes two bytes a character", `store("k", "x".repeat(30e6) + "日")`],
    [
      18,
      "leave as unread output",
      `yield_control(); tools.watch(); await tools.pause(); text("x".repeat(40e6)); await tools.done()`,
    ],
  ]) {
    it(`keeps an application with a 512 MB heap alive when ${count} sessions ${what}`, async () => {
      const script = `
        import { createRuntime } from "sealrun";
        const pause = () => new Promise((wake) => setTimeout(wake, 20));
        await using runtime = createRuntime();
        const sessions = Array.from({ length: ${count} }, () => runtime.openRawSession());
        const endings = new Set();
        for (const session of sessions) {
          const done = Promise.withResolvers();
          // Its signal aborts if the cell ends before it is done.
          const watch = (_, { signal }) => new Promise(() => (signal.onabort = () => done.resolve(false)));
          const outcome = await session.execute(process.argv[1], { yieldMs: 60000, tools: { pause, watch, done: () => done.resolve(true) } });
          const isHeld = outcome.state === "yielded" && await done.promise;
          const { error = "kept" } = outcome.state === "ended" || isHeld ? outcome : await session.wait(outcome.cellId);
          endings.add(error);
        }
        endings.add((await runtime.runRaw("text('small cells still run')")).output[0].text);
        await Promise.all(sessions.map((session) => session.close()));
        endings.add((await runtime.runRaw("store('k', 'x'.repeat(50e6))")).category);
        console.log([...endings].join("\\n"));`;
      const args = ["--max-old-space-size=512", "--input-type=module", "--eval", script, statement];
      const { status, stdout, stderr } = await node(args, { cwd: CHECKOUT });
      assert.equal(status, 0, stderr);
      assert.match(stdout, /^kept\n.*totalMemoryMb.*\nsmall cells still run\ncompleted\n$/);
    });
  }

  it("makes a cell wait while the workers hold it all", async () => {
    const [called, released] = [Promise.withResolvers(), Promise.withResolvers()];
    const tools = { hold: () => (called.resolve(), released.promise) };
    await using runtime = createRuntime({ tools, limits: { totalMemoryMb: 128 } });
    const large = runtime.runRaw(
      "const held = new Uint8Array(200e6).fill(1); await tools.hold(); text(held[0])",
    );
    await called.promise;
    await sleep(50);
    const small = runtime.runRaw("text(2)");
    await sleep(500);
    assert.equal(runtime.counters.isolatesClaimed, 1);
    released.resolve();
    assert.deepEqual([textsOf(await large), textsOf(await small)], [["1"], ["2"]]);
    assert.ok((await small).usage.queueMs >= 450);
  });
});
