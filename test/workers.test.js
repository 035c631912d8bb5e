import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { procNumber, textsOf, until, workersOf } from "./support/processes.js";
import { useScratch } from "./support/scratch.js";

/** The workers that have started since this call. */
function watchWorkers() {
  const before = workersOf();
  return () => workersOf().filter((pid) => !before.includes(pid));
}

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

  it("give a waiting cell's thread back", async () => {
    const started = watchWorkers();
    const released = Promise.withResolvers();
    await using runtime = createRuntime({ tools: { hold: () => released.promise } });
    await using session = runtime.openRawSession();
    const results = Array.from({ length: 100 }, () => session.run("text(await tools.hold())"));
    await until(() => runtime.counters.toolCalls === 100);
    await until(() => procNumber(started()[0], "status", "Threads") < 30);
    released.resolve("woken");
    assert.deepEqual(new Set((await Promise.all(results)).flatMap(textsOf)), new Set(["woken"]));
  });

  describe("of tenants", () => {
    it("are never shared or handed on, and cells queue for them in order", async () => {
      const started = watchWorkers();
      const seen = [];
      const visit = async (tenant) => {
        await until(() => started().length === 1);
        seen.push([tenant, started()[0]]);
      };
      await using runtime = createRuntime({ tools: { visit }, limits: { workers: 1 } });
      const tenants = ["a", "b", undefined, "a"];
      const run = (tenant) =>
        runtime.runRaw(`await tools.visit(${JSON.stringify(tenant)})`, { tenant });
      await Promise.all(tenants.slice(0, 3).map(run));
      await run("a");
      assert.deepEqual(
        seen.map(([tenant]) => tenant),
        tenants,
      );
      assert.equal(new Set(seen.map(([, pid]) => pid)).size, 4);
    });

    it("come free for a tenant that waits, though their own keeps sending cells", async () => {
      await using runtime = createRuntime({ limits: { workers: 1 } });
      let isServed = false;
      const keepBusy = async () => {
        // oxlint-disable-next-line no-unmodified-loop-condition -- it is set below
        while (!isServed) {
          await runtime.runRaw("await new Promise((r) => setTimeout(r, 20))", { tenant: "busy" });
        }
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
    ["SIGABRT", /SIGABRT.*sealrun doctor/],
  ]) {
    it(`say what to do about ${signal}`, async () => {
      const started = watchWorkers();
      const tools = { die: () => new Promise(() => process.kill(started()[0], signal)) };
      await using runtime = createRuntime({ root: scratch.root, tools });
      const result = await runtime.run(scratch.program("dies.mjs", "await tools.die()"));
      assert.equal(result.error, "host_failure");
      assert.match(result.cause, cause);
    });
  }
});
