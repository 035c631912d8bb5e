import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import * as sinon from "sinon";
import { Template } from "../../dist/runtime/workers/template.js";
import { HOGS } from "../runtime/hostile-cells.js";
import { CHECKOUT, isAlive, node, procNumber, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import {
  OWN_PID,
  pidTools,
  startWaiting,
  tally,
  times,
  watchProcesses,
} from "../support/workers.js";

for (const [path, more] of [
  ["forked", {}],
  ["started by itself", { SEALRUN_NO_FORK: "1" }],
]) {
  describe(`a worker that is ${path}`, () => {
    const scratch = useScratch();

    it("has the time zone and the locale of its application, with a journal or without", async () => {
      const source = `const { timeZone, locale } = new Intl.DateTimeFormat().resolvedOptions();
        text([timeZone, locale, new Date(0).getHours(), (1234.5).toLocaleString()].join(" "))`;
      const script = `import { createRuntime } from "sealrun";
        await using runtime = createRuntime();
        for (const journal of [undefined, process.argv[2]]) {
          console.log((await runtime.runRaw(process.argv[1], { journal })).output[0].text);
        }`;
      const env = { ...more, TZ: "Asia/Tokyo", LC_ALL: "de_DE.UTF-8" };
      const args = ["--input-type=module", "-e", script, source, scratch.path("journal")];
      const { stdout, stderr } = await node(args, { cwd: CHECKOUT, env });
      assert.equal(stdout, "Asia/Tokyo de-DE 9 1.234,5\n".repeat(2), stderr);
    });
  });
}

describe("a template", () => {
  afterEach(() => sinon.restore());

  it("keeps from its workers a descriptor that the application inherited", async () => {
    const script = `import { readdirSync } from "node:fs";
      import { createRuntime } from "sealrun";
      import { workersOf } from "./test/support/processes.js";
      const list = () => console.log(readdirSync("/proc/" + workersOf()[0] + "/fd").join());
      await using runtime = createRuntime({ tools: { list } });
      await runtime.runRaw("await tools.list()");`;
    const stdio = ["pipe", "pipe", "pipe", ...Array(97).fill("ignore"), "pipe"];
    const { stdout, stderr } = await node(["--input-type=module", "-e", script], {
      cwd: CHECKOUT,
      stdio,
    });
    assert.equal(stdout, "3\n", stderr);
  });

  it("is asked again for a worker that was killed as it started", async () => {
    await using runtime = createRuntime();
    await runtime.runRaw("1");
    sinon
      .stub(Template.prototype, "start")
      .callThrough()
      .onFirstCall()
      .callsFake((_profile, _descriptors, onExit) => {
        setImmediate(onExit, { signal: "SIGKILL" });
        return () => {};
      });
    assert.deepEqual(tally(await times(20, () => runtime.runRaw("1"))), { completed: 20 });
  });

  it("serves a worker thread without a warning", async () => {
    const inThread = `import("sealrun").then(async ({ createRuntime }) => {
      await using runtime = createRuntime();
      console.log((await runtime.runCode("1 + 1")).value);
    })`;
    const script = `new worker_threads.Worker(${JSON.stringify(inThread)}, { eval: true })`;
    const { stdout, stderr } = await node(["-e", script], { cwd: CHECKOUT });
    assert.deepEqual([stdout, stderr], ["2\n", ""]);
  });

  it("that is killed takes its cells with it, and the next cell gets another", async () => {
    const { templates, workers } = watchProcesses();
    await using runtime = createRuntime();
    for (let round = 0; round < 3; round++) {
      const { result } = await startWaiting(runtime);
      await until(() => workers().length === 3);
      const doomed = [...templates(), ...workers()];
      process.kill(doomed[0], "SIGKILL");
      assert.match((await result).error, /its template ended with SIGKILL/);
      assert.equal((await runtime.runRaw("1")).error, undefined);
      await until(() => !doomed.some(isAlive));
    }
  });

  it("that is old is replaced, and ends after its last cell", async () => {
    const { templates } = watchProcesses();
    const clock = sinon.useFakeTimers({ toFake: ["setInterval"] });
    await using runtime = createRuntime();
    clock.restore();
    const waiting = await startWaiting(runtime);
    const [old] = templates();
    const later = performance.now() + 3_600_000;
    const now = sinon.stub(performance, "now").returns(later);
    clock.tick(30_000);
    now.restore();

    const { tools } = pidTools();
    tools.parent = (pid) => procNumber(pid, "status", "PPid");
    const [parent] = textsOf(
      await runtime.runRaw(`text(await tools.parent(${OWN_PID}))`, { tools }),
    );
    assert.deepEqual(templates(), [old, Number(parent)]);
    assert.equal((await waiting.finish()).category, "completed");
    await until(() => !isAlive(old));
  });
});

describe("where there is no fork", () => {
  const scratch = useScratch();
  before(() => (process.env.SEALRUN_NO_FORK = "1"));
  after(() => delete process.env.SEALRUN_NO_FORK);

  it("each cell has a Node of its own, which is limited, stopped and ended in the same way", async () => {
    const { templates: nodes, workers: forks } = watchProcesses();
    const runtime = createRuntime({ root: scratch.root, limits: { memoryMb: 32, workers: 1 } });
    await using _runtime = runtime;
    const waiting = await startWaiting(runtime, {}, "text('alive')");
    assert.deepEqual(textsOf(await runtime.run(scratch.program("job.mjs", "text(1)"))), ["1"]);
    assert.equal(
      (await runtime.runRaw(HOGS.find(([name]) => name === "a resizable buffer")[1])).category,
      "limit_exceeded",
    );
    const busy = await runtime.runRaw("text('early'); for (;;);", { limits: { timeoutMs: 200 } });
    assert.deepEqual([busy.category, textsOf(busy)], ["timed_out", ["early"]]);
    assert.deepEqual([nodes().length > 0, forks()], [true, []]);
    assert.deepEqual(textsOf(await waiting.finish()), ["alive"]);
    await runtime.close();
    assert.deepEqual(nodes(), []);
  });
});
