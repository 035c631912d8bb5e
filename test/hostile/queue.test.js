// No cell waits for ever, and nothing that a cell leaves behind escapes the runtime's limits.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { isAlive, until, workersOf } from "../support/processes.js";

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
  it("starts when the tenant for which it was held back gives up", async () => {
    await using runtime = createRuntime({ limits: { workers: 1 } });
    await occupy(runtime, "a");
    const impatient = runtime.runRaw("1", { tenant: "b", signal: AbortSignal.timeout(200) });
    const heldBack = runtime.runRaw("1", patiently({ tenant: "a" }));
    assert.equal((await impatient).category, "cancelled");
    assert.equal((await heldBack).category, "completed");
  });

  it("gets a busy worker when the least loaded one has a cell that never ends", async () => {
    await using runtime = createRuntime({ limits: { workers: 2 } });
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
    // This makes room to admit a cell, but not for the worker that is then started.
    for (const key of ["0", "1", "2"]) session.store.set(key, 0);
    const seen = new Set();
    void runtime.runRaw("1");
    for (const end = Date.now() + 3000; Date.now() < end; await sleep(10)) {
      for (const pid of workersOf()) seen.add(pid);
    }
    assert.equal(seen.size, 2);
  });
});

describe("a cell that has ended", () => {
  const leaving = (work) => `throw { get stack() { Promise.resolve().then(() => { ${work} }); } }`;

  it("does not go on computing in a microtask that its error left", async () => {
    await using runtime = createRuntime();
    assert.equal((await runtime.runRaw(leaving("for (;;);"))).category, "runtime_error");
    const [worker] = workersOf();
    const ticks = () => readFileSync(`/proc/${worker}/stat`, "utf8").split(") ")[1].split(" ")[11];
    await sleep(1000);
    const before = ticks();
    await sleep(1000);
    assert.ok(ticks() - before < 5, `it computed for ${ticks() - before} ticks`);
  });

  it("loses its worker if such a microtask cannot be stopped", async () => {
    await using runtime = createRuntime();
    await runtime.runRaw(leaving("new Array(2 ** 32 - 1).lastIndexOf(1)"));
    const [worker] = workersOf();
    await until(() => !isAlive(worker), 8000);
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
