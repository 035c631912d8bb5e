import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { isAlive, procNumber, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import {
  nap,
  OWN_PID,
  pidTools,
  startWaiting,
  tally,
  times,
  watchProcesses,
} from "../support/workers.js";

describe("workers", () => {
  const scratch = useScratch();

  describe("that use an isolate again", () => {
    it("carry nothing from one cell to the next", async () => {
      await using runtime = createRuntime({ tools: { never: () => new Promise(() => {}) } });
      await using session = runtime.openRawSession();
      const litter = `
        globalThis.left = Array.prototype.left = Math.left = 1;
        /(left)/.exec("left");
        Error.stackTraceLimit = 0;
        Promise.reject(new Error("left"));
        setTimeout(() => text("timer"));
        tools.never().finally(() => text("call"));
        new FinalizationRegistry(() => text("finalizer")).register({}, 1);`;
      const endings = [
        "",
        "exit()",
        "throw { get stack() { Promise.resolve().then(() => text('late')); } }",
      ];
      const look = `await new Promise((wake) => setTimeout(wake, 2));
        text([typeof left, [].left, Math.left, RegExp.$1, Error.stackTraceLimit, eval("1")].join());`;
      for (let round = 0; round < 12; round++) {
        await session.run(litter + endings[round % 3]);
        assert.deepEqual(textsOf(await session.run(look)), ["undefined,,,,10,1"]);
      }
    });

    it("do not charge a cell for the garbage of those before it", async () => {
      await using runtime = createRuntime({ limits: { memoryMb: 16 } });
      await using session = runtime.openRawSession();
      for (let count = 0; count < 60; count++) {
        const { category, usage } = await session.run("globalThis.kept = new Array(6e4).fill(1.5)");
        assert.equal(category, "completed");
        assert.ok(usage.peakHeapBytes < 2e6, String(usage.peakHeapBytes));
      }
    });
  });

  it("have one cell and one thread each, and no more than `workers` stay idle", async () => {
    const { workers } = watchProcesses();
    await using runtime = createRuntime({ limits: { workers: 3 } });
    const cells = await times(40, (index) =>
      startWaiting(runtime, { tenant: `${index}` }, "text(1)"),
    );
    const threads = workers().map((pid) => procNumber(pid, "status", "Threads"));
    assert.ok(threads.length >= 40 && threads.every((count) => count <= 1), `${threads}`);
    assert.deepEqual(tally(await Promise.all(cells.map((cell) => cell.finish()))), {
      completed: 40,
    });
    // Sooner than those that are kept would end by themselves.
    await until(() => workers().length <= 3, 900);
    await until(() => workers().length > 0);
  });

  it("run nothing else before or after a reference", async () => {
    const { tools, seen } = pidTools();
    const reference = scratch.program("pid.mjs", OWN_PID);
    await using runtime = createRuntime({ root: scratch.root, tools });
    await using session = runtime.openSession({ tenant: "a" });
    await runtime.runRaw(OWN_PID, { tenant: "a" });
    for (let count = 0; count < 4; count++) {
      await session.run(reference);
      await until(() => !isAlive(seen.at(-1)));
    }
    assert.equal(new Set(seen).size, 5);
  });

  describe("of tenants", () => {
    it("are kept for a moment, and never handed on", async () => {
      const { tools, seen } = pidTools();
      await using runtime = createRuntime({ tools });
      const tenants = new Map();
      for (let count = 0; count < 16; count++) {
        const tenant = ["a", "b", undefined, "a"][count % 4];
        await runtime.runRaw(OWN_PID, { tenant });
        const owner = tenant ?? count;
        assert.equal(tenants.get(seen.at(-1)) ?? owner, owner);
        tenants.set(seen.at(-1), owner);
      }
      assert.ok(tenants.size < 16, "none was kept");
      await until(() => !seen.some(isAlive));
    });

    it("are there for a second tenant while the first has as many waiting runs as `workers`", async () => {
      await using runtime = createRuntime({ limits: { workers: 4 } });
      await times(4, () => startWaiting(runtime, { tenant: "first" }));
      assert.deepEqual(textsOf(await runtime.runRaw("text(2)", { tenant: "second" })), ["2"]);
    });

    it("leave the budget to eight tenants that take turns to return 20 KB", async () => {
      await using runtime = createRuntime({ limits: { totalMemoryMb: 128 } });
      for (let count = 0; count < 16; count++) {
        const { value, error } = await runtime.runCode("'x'.repeat(20_000)", {
          tenant: `${count % 8}`,
        });
        assert.equal(value?.length, 20_000, error?.message);
      }
    });

    it("past `cellsPerTenant` are given in order, while other tenants go on", async () => {
      const order = [];
      const tools = { visit: (index) => void order.push(index) };
      await using runtime = createRuntime({ tools, limits: { cellsPerTenant: 2 } });
      const [first] = await times(2, () => startWaiting(runtime, { tenant: "a" }));
      const queued = times(4, (index) =>
        runtime.runRaw(`await tools.visit(${index})`, { tenant: "a" }),
      );
      for (const tenant of ["b", undefined]) {
        await runtime.runRaw("await tools.visit('other')", { tenant });
      }
      await times(3, () => startWaiting(runtime));
      assert.deepEqual(order, ["other", "other"]);
      await first.finish();
      assert.deepEqual(tally(await queued), { completed: 4 });
      assert.deepEqual(order.slice(2), [0, 1, 2, 3]);
    });

    it("never make a cell that a tool starts wait for its caller", async () => {
      await using runtime = createRuntime({ limits: { cellsPerTenant: 1 } });
      const down = async (depth) => {
        if (depth === 0) return 0;
        await sleep(1);
        const code = `1 + await tools.down(${depth - 1})`;
        return (await runtime.runCode(code, { tenant: "a", tools: { down } })).value;
      };
      assert.deepEqual(await times(3, () => down(3)), [3, 3, 3]);
    });

    it("go to a cell that a tool starts before those that came earlier", async () => {
      const order = [];
      await using runtime = createRuntime({ tools: { visit: (name) => void order.push(name) } });
      const visit = (name) => runtime.runRaw(`await tools.visit("${name}")`);
      const [called, crowded] = [Promise.withResolvers(), Promise.withResolvers()];
      const nest = () => (called.resolve(), crowded.promise.then(() => visit("nested")));
      const caller = runtime.runRaw("await tools.nest()", { tools: { nest } });
      await called.promise;
      const crowd = times(60, () => visit("crowd"));
      crowded.resolve();
      await Promise.all([caller, crowd]);
      assert.ok(order.indexOf("nested") < 30, String(order.indexOf("nested")));
    });

    it("come free for a tenant that waits, though their own keeps sending cells", async () => {
      await using runtime = createRuntime({ limits: { workers: 1, cellsPerTenant: 1 } });
      let isServed = false;
      const keepBusy = async () => {
        // oxlint-disable-next-line no-unmodified-loop-condition -- it is set below
        while (!isServed) await runtime.runRaw(nap(20), { tenant: "busy" });
      };
      const lanes = [keepBusy(), sleep(10).then(keepBusy)];
      await until(() => runtime.counters.parses > 4);
      assert.equal((await runtime.runRaw("1", { tenant: "late" })).category, "completed");
      isServed = true;
      await Promise.all(lanes);
    });

    it("need a name that is a string", async () => {
      await using runtime = createRuntime();
      await assert.rejects(runtime.runRaw("1", { tenant: 7 }), TypeError);
    });
  });

  describe("whose cell is stopped", () => {
    it("give up its queued output at a timeout", async () => {
      await using runtime = createRuntime();
      const source = "text('a'); text('b'); new Array(2 ** 32 - 1).indexOf(1)";
      const result = await runtime.runRaw(source, { limits: { timeoutMs: 200 } });
      assert.deepEqual([result.category, textsOf(result)], ["timed_out", ["a", "b"]]);
    });

    it("give up its queued output at a terminate", async () => {
      const { tools, seen } = pidTools();
      await using runtime = createRuntime({ tools });
      await using session = runtime.openRawSession();
      // The output is queued well within one tick of the terminate, so no tick has sent it.
      const source = `${OWN_PID}; text("a"); yield_control(); text("b"); for (;;);`;
      const first = await session.execute(source);
      const last = await session.terminate(first.cellId);
      assert.deepEqual([last.category, [first, last].flatMap(textsOf)], ["cancelled", ["a", "b"]]);
      await until(() => !isAlive(seen[0]));
    });

    it("start no tool that had yet to start, and abort the others at once", async () => {
      const [asked, approval] = [Promise.withResolvers(), Promise.withResolvers()];
      const signals = [];
      const act = (_, { signal }) => new Promise(() => signals.push(signal));
      const approve = ({ input }) => input === "early" || (asked.resolve(), approval.promise);
      await using runtime = createRuntime({ tools: { act } });
      await using session = runtime.openRawSession({ approve });
      const source = "tools.act('early'); yield_control(); tools.act('late'); for (;;);";
      const { cellId } = await session.execute(source);
      await asked.promise;
      await until(() => signals.length === 1);
      const ended = session.terminate(cellId);
      approval.resolve(true);
      assert.equal(signals[0].aborted, true);
      assert.deepEqual([(await ended).category, signals.length], ["cancelled", 1]);
    });
  });

  it("report a cell's usage, outside its attestation", async () => {
    const source = `const rows = new Uint8Array(20e6);
      await tools.nap();
      for (const end = Date.now() + 60; Date.now() < end; ); text(rows.length);`;
    await using runtime = createRuntime({ root: scratch.root, tools: { nap: () => sleep(200) } });
    const { usage, attestation } = await runtime.run(scratch.program("used.mjs", source));
    assert.equal(Object.keys(attestation).length, 5);
    assert.ok(usage.cpuMs > 1 && usage.cpuMs < 150, `cpuMs ${usage.cpuMs}`);
    assert.ok(usage.wallMs >= 255 && usage.queueMs > 0, JSON.stringify(usage));
    assert.ok(usage.peakHeapBytes > 19e6 && usage.peakHeapBytes < 40e6, JSON.stringify(usage));
  });

  for (const [signal, cause] of [
    ["SIGKILL", /did not send.*totalMemoryMb/],
    ["SIGTERM", /another process sent/],
    ["SIGSTOP", /SIGSTOP, which another process sent/],
    ["SIGABRT", /SIGABRT.*sealrun doctor/],
  ]) {
    it(`say what to do about ${signal}`, async () => {
      const { tools } = pidTools();
      tools.die = (pid) => new Promise(() => process.kill(pid, signal));
      await using runtime = createRuntime({ root: scratch.root, tools });
      const result = await runtime.run(scratch.program("dies.mjs", `await tools.die(${OWN_PID})`));
      assert.equal(result.error, "host_failure");
      assert.match(result.cause, cause);
    });
  }
});
