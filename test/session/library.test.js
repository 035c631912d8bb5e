import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import * as sinon from "sinon";
import { codeOfRefusal } from "../../dist/contract/refusals.js";
import { CHECKOUT, isAlive, node, textsOf, until } from "../support/processes.js";
import { OWN_PID, pidTools } from "../support/workers.js";

describe("the library", () => {
  let runtime;
  before(() => (runtime = createRuntime({ tools: { echo: (input) => input } })));
  after(() => runtime.close());

  it("streams output while the cell computes", async () => {
    const controller = new AbortController();
    const onOutput = sinon.spy(() => controller.abort());
    const result = await runtime.runRaw("text('early'); for (;;);", {
      onOutput,
      signal: controller.signal,
    });
    sinon.assert.calledOnceWithExactly(onOutput, { type: "text", text: "early" });
    assert.equal(result.category, "cancelled");
  });

  it("ends the worker of a terminated cell, and keeps its session", async () => {
    const { tools, seen } = pidTools();
    await using session = runtime.openRawSession({ tools, store: { kept: 1 } });
    const { cellId } = await session.execute(
      `${OWN_PID}; yield_control(); await new Promise(() => {})`,
    );
    await session.terminate(cellId);
    await until(() => !isAlive(seen[0]));
    assert.deepEqual(textsOf(await session.run("text(load('kept'))")), ["1"]);
  });

  it("starts nothing for a signal that has aborted", async () => {
    const before = runtime.counters;
    const result = await runtime.runRaw("text(1)", { signal: AbortSignal.abort() });
    assert.deepEqual([result.category, runtime.counters], ["cancelled", before]);
  });

  it("rejects with a callback's error, and stops the cell", async () => {
    const error = new Error("mine");
    const run = runtime.runRaw("notify('x'); for (;;);", {
      onNotification: sinon.stub().throws(error),
    });
    await assert.rejects(run, error);
  });

  it("passes a tool's error as text, and aborts a tool that is left open", async () => {
    let signal;
    const tools = {
      fail: () => Promise.reject(new Error("no")),
      hang: {
        description: "d",
        run: (_input, context) => new Promise(() => ({ signal } = context)),
      },
    };
    const source = "tools.hang(); await tools.fail().catch(text); text(ALL_TOOLS[1]);";
    const result = await runtime.runRaw(source, { tools });
    assert.deepEqual(textsOf(result), ["no", '{"name":"hang","description":"d"}']);
    assert.equal(signal.aborted, true);
  });

  it("rejects a call whatever its tool throws", async () => {
    const tools = {
      bare: () => Promise.reject(Object.create(null)),
      odd: () => Promise.reject(Object.assign(new Error(), { message: 404 })),
    };
    const source = "await tools.bare().catch(text); await tools.odd().catch(text);";
    const result = await runtime.runRaw(source, { tools });
    assert.deepEqual(textsOf(result), ["the tool failed, and gave no reason", "404"]);
  });

  it("rejects import.source() like import()", async () => {
    const result = await runtime.runRaw("await import.source('a').catch(text)");
    assert.deepEqual(textsOf(result), ["unsupported import in exec"]);
  });

  it("carries any JSON through the store and a tool", async () => {
    await using session = runtime.openRawSession();
    const survives = fc.asyncProperty(fc.jsonValue(), async (value) => {
      session.store.set("in", value);
      await session.run("store('out', await tools.echo(load('in')))");
      assert.equal(JSON.stringify(session.store.get("out")), JSON.stringify(value));
    });
    await fc.assert(survives, { seed: 3, numRuns: 100 });
    assert.deepEqual(session.store.keys(), ["in", "out"]);
    assert.equal("begin" in session.store, false);
  });

  it("fires timers in order of deadline, less those that were cleared", async () => {
    const delays = await fc.sample(fc.constantFrom(0, 100, 200, 300), { seed: 4, numRuns: 300 });
    const source = `
      const fired = [];
      const ids = load("delays").map((delay, index) => setTimeout(() => fired.push(index), delay));
      ids.forEach((id, index) => index % 3 || clearTimeout(id));
      await new Promise((resolve) => setTimeout(resolve, 400));
      text(fired);`;
    const expected = [...delays.keys()]
      .filter((index) => index % 3)
      .toSorted((a, b) => delays[a] - delays[b]);
    assert.deepEqual(textsOf(await runtime.runRaw(source, { store: { delays } })), [
      JSON.stringify(expected),
    ]);
  });

  it("words its refusals so that a remote client finds their codes", async () => {
    const withCode = (code) => (error) => {
      assert.deepEqual([error.code, codeOfRefusal(error.message)], [code, code]);
      return true;
    };
    await using strict = createRuntime({ referenceOnly: true });
    assert.throws(() => strict.openRawSession(), withCode("unavailable"));
    await using small = createRuntime({ limits: { sessions: 1, cells: 1 } });
    await using session = small.openRawSession();
    assert.throws(() => small.openRawSession(), withCode("limit_exceeded"));
    await session.execute("await new Promise(() => {})", { yieldMs: 0 });
    await assert.rejects(session.execute("1"), withCode("limit_exceeded"));
  });

  it("allows one observer at a time", async () => {
    await using session = runtime.openRawSession();
    const { cellId } = await session.execute("await new Promise(() => {})", { yieldMs: 0 });
    const first = session.wait(cellId);
    await assert.rejects(session.wait(cellId), { code: "already_observed" });
    await session.close();
    assert.equal((await first).category, "cancelled");
    await assert.rejects(session.run("1"), { code: "closed" });
  });

  for (const [limits, source, category, error] of [
    [{ timeoutMs: 200 }, "await new Promise(() => {})", "timed_out", "time limit of 200 ms"],
    [{ cpuMs: 100 }, "for (;;);", "timed_out", "CPU time limit of 100 ms"],
    [
      { memoryMb: 32 },
      "const a = []; for (;;) a.push([a.length]);",
      "limit_exceeded",
      "memory limit of 32 MB",
    ],
    [{ outputBytes: 5 }, "text('ééé')", "limit_exceeded", "output limit of 5 bytes"],
    [{ sourceBytes: 2 }, "123", "limit_exceeded", "source limit of 2 bytes"],
  ]) {
    it(`ends a cell at its ${error}`, async () => {
      const expected = { category, error: `the cell exceeded its ${error}`, output: [], calls: {} };
      const { usage: _usage, ...result } = await runtime.runRaw(source, { limits });
      assert.deepEqual(result, expected);
    });
  }

  it("collects the garbage that V8 does not count", async () => {
    const source = `for (let i = 0; i < 12_000; i++) new Intl.DateTimeFormat("de").format(i);`;
    assert.equal(
      (await runtime.runRaw(source, { limits: { memoryMb: 64 } })).category,
      "completed",
    );
  });

  it("charges no CPU time for waiting", async () => {
    const options = { limits: { cpuMs: 200 }, tools: { slow: () => sleep(400) } };
    assert.equal((await runtime.runRaw("await tools.slow()", options)).category, "completed");
  });

  it("lets a session narrow a limit, and never widen it", async () => {
    await using narrow = createRuntime({ limits: { outputBytes: 2 } });
    const result = await narrow.runRaw("text('abc')", { limits: { outputBytes: 100 } });
    assert.equal(result.error, "the cell exceeded its output limit of 2 bytes");
  });

  it("is already closed for a tool that its closing cancels", async () => {
    const closing = createRuntime({ root: CHECKOUT });
    const late = [];
    const tool = (_input, { signal }) => {
      signal.addEventListener("abort", () =>
        late.push(assert.rejects(closing.runRaw("1"), { code: "closed" }), closing.close()),
      );
      late.push(closing.close());
    };
    await closing.runRaw("await tools.tool()", { tools: { tool } });
    assert.equal((await Promise.all(late)).length, 3);
  });

  it("names the setting that is wrong", () => {
    const refuses = (options, message) =>
      assert.throws(() => createRuntime(options), { code: "invalid_settings", message });
    refuses({ rooot: "." }, /"rooot" is not a known key/);
    refuses({ host: { evidence: "log" } }, /"host" is not a known key/);
    refuses({ programs: {} }, /"programs" is not a known key/);
    refuses({ limits: { memoryMb: 1 } }, /"limits.memoryMb": must be a whole number from 16/);
    refuses({ root: "/no/such/root" }, /root is not a readable directory/);
  });

  it("refuses an option that it would otherwise ignore", async () => {
    await assert.rejects(runtime.runRaw("1", { timeoutMs: 1 }), /"timeoutMs" is not an option/);
    await using session = runtime.openRawSession();
    await assert.rejects(session.run("1", { limits: {} }), /"limits" is not an option/);
  });

  it("refuses a controller in place of its signal, and starts no cell", async () => {
    await using session = runtime.openRawSession();
    const options = { signal: new AbortController() };
    await assert.rejects(session.run("1", options), /must be an AbortSignal/);
    await assert.rejects(session.execute("1", options), /must be an AbortSignal/);
    assert.equal((await session.wait("1")).state, "missing");
  });

  it("refuses tools that a program could not reach", async () => {
    for (const tools of [{ "a-b": () => 1, "a.b": () => 2 }, new Map([["a", () => 1]])]) {
      await assert.rejects(runtime.runRaw("1", { tools }), {
        name: "TypeError",
        message: /named a_b|plain object/,
      });
    }
  });

  it("refuses the other kind of request", async () => {
    await assert.rejects(runtime.runRaw({ path: "a.mjs" }), TypeError);
    await using strict = createRuntime({ referenceOnly: true });
    assert.throws(() => strict.openRawSession(), { code: "unavailable" });
  });

  it("lets the process end when idle, and not before", async () => {
    const script = `
      import { createRuntime } from "sealrun";
      const source = "await new Promise((resolve) => setTimeout(resolve, 50)); text('done')";
      console.log((await createRuntime().runRaw(source)).output[0].text);`;
    const { status, stdout } = await node(["--input-type=module", "-e", script], { cwd: CHECKOUT });
    assert.deepEqual([status, stdout], [0, "done\n"]);
  });
});
