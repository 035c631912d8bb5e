// No cell dies, or is blamed, for what another cell does.
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { connect } from "sealrun/client";
import * as sinon from "sinon";
import { hostOn, TRANSPORTS } from "../support/hosts.js";
import {
  CHECKOUT,
  isAlive,
  node,
  templatesOf,
  textsOf,
  until,
  workersOf,
} from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { nap, OWN_PID, pidTools, startWaiting, tally, times } from "../support/workers.js";

const compute = (steps) =>
  `let x = 0; for (let n = 0; n < ${steps}; n++) x = (x * 31 + n) | 0; text(x);`;
const UNSTOPPABLE = ["10n ** (10n ** 8n)", "new Array(2 ** 32 - 1).lastIndexOf(1)"];

/** A program that computes for about this long on this machine. */
async function computing(cpuMs) {
  await using runtime = createRuntime();
  const { usage } = await runtime.runRaw(compute(1e8));
  return compute(Math.round((1e8 * cpuMs) / usage.cpuMs));
}

const MOST_COMPUTING = 4 * availableParallelism();
const isLowered = (pid) =>
  readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ")[38] === "5";

describe("an innocent cell", function () {
  this.timeout(180_000);
  const scratch = useScratch();
  afterEach(() => sinon.restore());

  it("is one of 128 that compute at once", async () => {
    const source = await computing(100);
    await using runtime = createRuntime();
    assert.deepEqual(tally(await times(128, () => runtime.runRaw(source))), { completed: 128 });
  });

  it("runs, as does the application, beside 200 that spin", async () => {
    await using runtime = createRuntime();
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const cells = await times(200, () =>
      startWaiting(runtime, { signal: stop.signal }, "for (;;);"),
    );
    const results = cells.map((cell) => cell.finish());
    // Each spins at the usual priority until it has been found out.
    await until(() => workersOf().filter(isLowered).length === 200 - MOST_COMPUTING, 60_000);
    // With an equal share of two cores, 100 ms of work would take 10 s.
    const [began, usedBefore] = [performance.now(), process.cpuUsage()];
    while (process.cpuUsage(usedBefore).user < 100_000) JSON.stringify(Array(1e4).fill(began));
    for (let count = 0; count < 10; count++) {
      assert.equal((await runtime.runRaw("1")).category, "completed");
    }
    const tookMs = performance.now() - began;
    assert.ok(tookMs < 3000, `${tookMs} ms`);
    stop.abort();
    assert.deepEqual(tally(await Promise.all(results)), { cancelled: 200 });
    await until(() => workersOf().length <= 8);
  });

  it("keeps its priority while another tenant computes more", async () => {
    await using runtime = createRuntime();
    const { tools, seen } = pidTools();
    void runtime.runRaw(`${OWN_PID}; for (;;);`, { tenant: "ada", tools });
    await until(() => seen.length > 0);
    void times(MOST_COMPUTING + 2, () => runtime.runRaw("for (;;);", { tenant: "bob" }));
    await until(() => workersOf().filter(isLowered).length === 3, 20_000);
    assert.equal(isLowered(seen[0]), false);
  });

  it("is charged only its own CPU time among 64", async () => {
    const source = await computing(100);
    await using runtime = createRuntime({ limits: { cpuMs: 300 } });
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
    await until(() => workersOf().length === 2);
    // However fast this machine is, the worker's word on the cancelled one is now late.
    const stopped = [...templatesOf(), ...workersOf()];
    for (const pid of stopped) process.kill(pid, "SIGSTOP");
    const cancelled = runtime.run(large, { signal: AbortSignal.timeout(5) });
    const others = times(8, () => runtime.run(large));
    await sleep(400);
    for (const pid of stopped.toReversed()) process.kill(pid, "SIGCONT");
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

  it("finishes beside a stuck cell, whose worker ends with it", async () => {
    const { tools, seen } = pidTools();
    await using runtime = createRuntime({ tools, limits: { workers: 1 } });
    const waiting = await startWaiting(runtime);
    const stuck = await runtime.runRaw(`${OWN_PID}; ${UNSTOPPABLE[1]}`, {
      limits: { timeoutMs: 500 },
    });
    assert.equal(stuck.category, "timed_out");
    await until(() => !isAlive(seen[0]), 1000);
    assert.equal((await waiting.finish()).category, "completed");
  });

  for (const transport of TRANSPORTS) {
    it(`outlives an abort in its own session and in another client's, over ${transport.name}`, async () => {
      const { target, token, stop } = await hostOn(transport, scratch);
      await using _host = { [Symbol.asyncDispose]: stop };
      await using hostile = await connect(target, { token });
      await using other = await connect(target, { token });
      await using session = hostile.openRawSession();
      const inSession = { runRaw: (...args) => session.run(...args) };
      const waiting = await Promise.all(
        [other, hostile, inSession].map((each) => startWaiting(each)),
      );
      assert.match((await session.run(`"ab".repeat(2 ** 27).split("")`)).error, /memory limit/);
      assert.deepEqual(tally(await Promise.all(waiting.map((each) => each.finish()))), {
        completed: 3,
      });
    });
  }

  for (const transport of TRANSPORTS.filter(({ listen }) => !listen.includes("stdio"))) {
    it(`does not wait for another connection's turn, over ${transport.name}`, async () => {
      const { target, token, stop } = await hostOn(transport, scratch, ["--cells-per-tenant", "1"]);
      await using _host = { [Symbol.asyncDispose]: stop };
      await using busy = await connect(target, { token });
      await using other = await connect(target, { token });
      const first = await startWaiting(busy);
      const second = busy.runRaw("1");
      assert.equal((await other.runRaw("1")).category, "completed");
      assert.equal(await Promise.race([second, sleep(200, "waiting")]), "waiting");
      assert.deepEqual(tally([await first.finish(), await second]), { completed: 2 });
    });
  }

  it("is spared another tenant's abort, even with one worker", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 32 } });
    const results = await times(40, (index) =>
      index % 10 === 3
        ? runtime.runRaw(`"x".repeat(2 ** 28).split("")`, { tenant: `hostile ${index}` })
        : runtime.runRaw(nap(50), { tenant: "quiet" }),
    );
    assert.deepEqual(tally(results), {
      completed: 36,
      "the cell exceeded its memory limit of 32 MB": 4,
    });
  });

  it("outlives a neighbour that takes memory outside its heap", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 32 } });
    const waiting = await startWaiting(runtime);
    await sleep(100);
    const hog =
      "const b = new ArrayBuffer(0, { maxByteLength: 2 ** 30 }); b.resize(2 ** 30); new Uint8Array(b).fill(1)";
    assert.equal((await runtime.runRaw(hog)).category, "limit_exceeded");
    assert.equal((await waiting.finish()).category, "completed");
  });

  it("has all of its memory though a waiting neighbour holds more than its own", async () => {
    await using runtime = createRuntime({ limits: { workers: 1, memoryMb: 64 } });
    const innocent = await startWaiting(runtime, {}, "text(new Uint8Array(55e6).fill(1).length)");
    const filled = Promise.withResolvers();
    void runtime.runRaw(
      `const b = new ArrayBuffer(0, { maxByteLength: 100e6 }); b.resize(100e6);
       new Uint8Array(b).fill(1); await tools.hold(); text(b.byteLength)`,
      { tools: { hold: () => new Promise(() => filled.resolve()) } },
    );
    await filled.promise;
    assert.deepEqual(textsOf(await innocent.finish()), ["55000000"]);
  });

  it("gets the worker that is still starting when the idle sweep comes", async () => {
    const clock = sinon.useFakeTimers({ toFake: ["setInterval"] });
    await using runtime = createRuntime({ limits: { workers: 2 } });
    clock.restore();
    const first = runtime.runRaw("1");
    const started = await until(() => templatesOf().length === 1 && templatesOf());
    clock.tick(60_000);
    assert.equal((await first).category, "completed");
    assert.deepEqual(templatesOf(), started);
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
