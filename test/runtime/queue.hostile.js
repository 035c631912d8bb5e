// No cell waits for ever, and nothing that a cell leaves behind escapes the runtime's limits.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { isAlive, until, workersOf } from "../support/processes.js";
import { nap, OWN_PID, pidTools, startWaiting } from "../support/workers.js";

const NEVER = "await tools.never()";
const never = () => new Promise(() => {});
const patiently = (options) => ({ ...options, signal: AbortSignal.timeout(10_000) });

/** Starts a cell that waits until the runtime is closed. */
async function occupy(runtime, tenant) {
  const calls = runtime.counters.toolCalls;
  void runtime.runRaw(NEVER, { tenant, tools: { never } });
  await until(() => runtime.counters.toolCalls > calls);
}

/** Fills a store until the runtime's budget refuses, which must be before it holds `mostMb`. */
function fill(store, mostMb) {
  assert.throws(() => {
    for (let count = 0; count < mostMb; count++) store.set(`${count}`, "x".repeat(2 ** 20));
  }, /totalMemoryMb/);
}

describe("a cell in the queue", () => {
  it("starts when the one ahead of it gives up", async () => {
    await using runtime = createRuntime({ limits: { cellsPerTenant: 1 } });
    const first = await startWaiting(runtime, { tenant: "a" });
    const impatient = runtime.runRaw("1", { tenant: "a", signal: AbortSignal.timeout(200) });
    const heldBack = runtime.runRaw("1", patiently({ tenant: "a" }));
    assert.equal((await impatient).category, "cancelled");
    await first.finish();
    assert.equal((await heldBack).category, "completed");
    assert.equal(runtime.counters.isolatesClaimed, 2);
  });

  it("gets a worker though one tenant's cell never ends and another's keep coming", async () => {
    await using runtime = createRuntime({ limits: { workers: 2, cellsPerTenant: 4 } });
    await occupy(runtime, "lingering");
    const served = new AbortController();
    const lanes = Array.from({ length: 12 }, async (_, lane) => {
      const source = `await new Promise((wake) => setTimeout(wake, ${100 + 13 * lane}))`;
      while (!served.signal.aborted) await runtime.runRaw(source, { tenant: "busy" });
    });
    await until(() => runtime.counters.parses > 30);
    const { category } = await runtime.runRaw("1", patiently({ tenant: "late" }));
    served.abort();
    await Promise.all(lanes);
    assert.equal(category, "completed");
  });

  it("does not start and end workers over and over while it waits for memory", async () => {
    await using runtime = createRuntime({ limits: { totalMemoryMb: 96, storeBytes: 2 ** 27 } });
    await occupy(runtime);
    await using session = runtime.openRawSession();
    fill(session.store, 96);
    await sleep(100);
    const seen = new Set(workersOf());
    const count = seen.size;
    const waiting = runtime.runRaw("1");
    for (const end = Date.now() + 1500; Date.now() < end; await sleep(10)) {
      for (const pid of workersOf()) seen.add(pid);
    }
    assert.ok(seen.size <= Math.max(count, 3), `${seen.size} workers`);
    assert.equal(runtime.counters.isolatesClaimed, 1);
    await session.close();
    assert.equal((await waiting).category, "completed");
  });
});

describe("answers that a spinning cell never reads", () => {
  it("end it before they fill the application", async () => {
    let answered = 0;
    const large = async () => (await sleep(answered++ * 5), "x".repeat(4e6));
    await using runtime = createRuntime({ tools: { large }, limits: { memoryMb: 16 } });
    const source = "for (let n = 0; n < 50; n++) tools.large(); for (;;);";
    const { category, error } = await runtime.runRaw(source, patiently());
    assert.deepEqual(
      [category, error],
      ["limit_exceeded", "the cell exceeded its memory limit of 16 MB"],
    );
  });
});

describe("a cell that has ended", () => {
  const leaving = (work) => `throw { get stack() { Promise.resolve().then(() => { ${work} }); } }`;

  for (const work of ["for (;;);", "new Array(2 ** 32 - 1).lastIndexOf(1)"]) {
    it(`does not go on with ${work} in a microtask that its error left`, async () => {
      const { tools, seen } = pidTools();
      await using runtime = createRuntime({ tools });
      const { category } = await runtime.runRaw(`${OWN_PID}; ${leaving(work)}`, { tenant: "a" });
      assert.equal(category, "runtime_error");
      await until(() => !isAlive(seen[0]), 900);
    });
  }

  it("does not charge its CPU time to the next cell of its worker", async () => {
    await using runtime = createRuntime();
    for (let count = 0; count < 150; count++) {
      // Each length puts the worker's next tick at another point of its work between two cells.
      const spin = `for (const end = Date.now() + ${25 + (count % 10)}; Date.now() < end; );`;
      await runtime.runRaw(spin, { tenant: "a" });
      const { category, usage } = await runtime.runRaw(nap(0), {
        tenant: "a",
        limits: { cpuMs: 20 },
      });
      assert.equal(category, "completed", `after ${count}: ${usage.cpuMs} ms`);
    }
  });

  it("gives its memory back once, though a cancelled tool closes its session", async () => {
    await using runtime = createRuntime({ limits: { totalMemoryMb: 192, storeBytes: 2 ** 28 } });
    for (let round = 0; round < 40; round++) {
      const closer = (_, { signal }) =>
        new Promise(() => signal.addEventListener("abort", () => void session.close()));
      const session = runtime.openRawSession({ tools: { closer, never } });
      const { category } = await session.run("tools.closer(); tools.never('x'.repeat(4e6))");
      assert.equal(category, "completed");
    }
    await using session = runtime.openRawSession();
    fill(session.store, 192);
  });
});
