import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import * as sinon from "sinon";
import { inNamespace } from "../support/namespace.js";
import {
  CHECKOUT,
  isAlive,
  procNumber,
  start,
  templatesOf,
  textsOf,
  until,
  workersOf,
} from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { OWN_PID, pidTools } from "../support/workers.js";
import { HOGS } from "./hostile-cells.js";

/** The arguments of a Node process that hosts one cell, and prints its output and category. */
function hostOf(source, limits = {}) {
  const script = `
    import { createRuntime } from "sealrun";
    await using runtime = createRuntime({ limits: JSON.parse(process.argv[2]) });
    const onOutput = ({ text }) => console.log(text);
    console.log((await runtime.runRaw(process.argv[1], { onOutput })).category);`;
  return ["--input-type=module", "--eval", script, source, JSON.stringify(limits)];
}

describe("a worker's peak memory is below twice the limit, plus its baseline", () => {
  const memoryMb = 64;
  // Sampling would miss the last moment. The kernel keeps the true peak of a reaped descendant.
  const PRINT_PEAK = `import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)`;

  async function measure(source) {
    const args = ["-c", PRINT_PEAK, process.execPath, ...hostOf(source, { memoryMb })];
    const { stdout, stderr } = await start("python3", args, { cwd: CHECKOUT }).done;
    const [category, peakKb] = stdout.split("\n");
    assert.equal(stderr, "");
    return { category, peakMb: peakKb / 1024 };
  }

  let baselineMb;
  before(async () => (baselineMb = (await measure("1")).peakMb));

  for (const [name, source] of HOGS) {
    it(name, async () => {
      const { category, peakMb } = await measure(source);
      assert.equal(category, "limit_exceeded");
      assert.ok(peakMb < baselineMb + 2 * memoryMb, `${peakMb} MB, from ${baselineMb} MB`);
    });
  }
});

describe("SIGKILL of the host leaves no worker", () => {
  for (const [name, source, signal] of [
    ["that is waiting", "await new Promise(() => {})"],
    ["that cannot be interrupted", "new Array(2 ** 32 - 1).indexOf(1)"],
    ["that is stopped", "for (;;);", "SIGSTOP"],
  ]) {
    it(name, async () => {
      const host = start(process.execPath, hostOf(`text("up"); ${source}`), { cwd: CHECKOUT });
      await until(() => host.printed.stdout);
      const processes = [...templatesOf(host.child.pid), ...workersOf(host.child.pid)];
      assert.ok(processes.length >= 2);
      if (signal) for (const pid of processes) process.kill(pid, signal);
      host.child.kill("SIGKILL");
      try {
        await until(() => !processes.some(isAlive), 5000);
      } finally {
        for (const pid of processes.filter(isAlive)) process.kill(pid, "SIGKILL");
      }
    });
  }
});

describe("a kill at a random moment leaves no process", function () {
  this.timeout(60_000);
  for (const victim of ["template", "runtime"]) {
    it(`of the ${victim}`, async () => {
      const args = [`${CHECKOUT}/test/support/random-kills.js`, victim, "20261231"];
      const { status, stdout, stderr } = await inNamespace(["--mount-proc"], ":", args);
      assert.deepEqual([status, stdout], [0, "12 kills\n"], stderr);
    });
  }
});

describe("a worker that fails at start", () => {
  const scratch = useScratch();
  afterEach(() => sinon.restore());

  it("fails cells with its error, is retried once a second, and is then forgotten", async () => {
    const script = `#!/bin/sh\nprintf x >>"$0.log"\necho "Error: no engine" >&2\nexit 1\n`;
    sinon.stub(process, "execPath").value(scratch.write("node", script, 0o755));
    await using runtime = createRuntime();
    await using session = runtime.openRawSession({ store: { kept: "intact" } });

    const began = performance.now();
    for (let count = 0; count < 200; count++) {
      const { category, error } = await session.run("1");
      assert.equal(category, "host_failure");
      assert.match(error, /could not start: Error: no engine/);
    }
    assert.ok(scratch.read("node.log").length <= 1 + (performance.now() - began) / 1000);

    sinon.restore();
    await until(async () => (await session.run("1")).category === "completed");
    assert.deepEqual(textsOf(await session.run("text(load('kept'))")), ["intact"]);
  });
});

describe("a waiting cell", () => {
  it("gives back the memory of its garbage, and still wakes on time", async () => {
    const { tools, seen } = pidTools();
    const residentMb = () => procNumber(seen[0], "status", "RssAnon") / 1024;
    let beforeMb;
    tools.measure = () => void (beforeMb = residentMb());
    await using runtime = createRuntime({ tools });
    await using session = runtime.openRawSession();
    const { cellId } = await session.execute(`
      await tools.measure(${OWN_PID});
      globalThis.rows = Array.from({ length: 1500 }, (_, n) => new Array(2000).fill(n));
      globalThis.rows = null;
      const start = Date.now();
      yield_control();
      await new Promise((wake) => setTimeout(wake, 2500));
      text(Math.floor((Date.now() - start) / 2500));`);
    assert.ok(residentMb() > beforeMb + 16);
    await until(() => residentMb() < beforeMb + 12, 2000);
    assert.deepEqual(textsOf(await session.wait(cellId)), ["1"]);
  });
});
