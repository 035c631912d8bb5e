// Node does not support forking. Each of these is a way in which a fork could go wrong.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { createRuntime } from "sealrun";
import { procNumber, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { nap, OWN_PID, pidTools, startWaiting, watchProcesses } from "../support/workers.js";

const COLLECT = `let sum = 0;
  for (let round = 0; round < 4; round++) {
    const map = new Map();
    for (let n = 0; n < 5e4; n++) map.set(n, { n, name: "n" + n });
    for (const { n } of map.values()) sum += n;
  }
  text(sum);`;

describe("a forked worker", () => {
  const scratch = useScratch();
  const { tools, seen } = pidTools();
  let runtime, templates;
  before(() => {
    ({ templates } = watchProcesses());
    const limits = { memoryMb: 32 };
    runtime = createRuntime({ root: scratch.root, tools, globals: "web", limits });
  });
  after(() => runtime.close());

  it("inherits every private mapping of its template", async () => {
    const { finish } = await startWaiting(runtime);
    const [template] = templates();
    const flags = readFileSync(`/proc/${template}/smaps`, "utf8").match(/^VmFlags:.*/gm);
    assert.deepEqual(
      flags.filter((line) => / dc\b/.test(line) && !/ (io|sh)\b/.test(line)),
      [],
    );
    assert.equal((await finish()).category, "completed");
  });

  it("compiles and collects with no thread but its own and isolated-vm's timer", async () => {
    const threads = (pid) => procNumber(pid, "status", "Threads");
    const source = `${COLLECT} text(await tools.threads(${OWN_PID}))`;
    const result = await runtime.runRaw(source, { tools: { ...tools, threads } });
    assert.match(textsOf(result).join(), /^4999900000,[12]$/);
  });

  it("comes from a template whose other threads sleep", async () => {
    const threadsOf = async () => {
      await runtime.runRaw(COLLECT);
      const [template] = templates();
      const others = readdirSync(`/proc/${template}/task`).filter((id) => id !== `${template}`);
      return others.map((id) => [
        id,
        procNumber(`${template}/task/${id}`, "status", "voluntary_ctxt_switches"),
      ]);
    };
    const before = await threadsOf();
    assert.ok(before.length <= 2, `${before.length} threads`);
    assert.deepEqual(await threadsOf(), before);
  });

  it("is heard to its end, though an answer was sent after it had exited", async () => {
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    const source = `tools.block(); ${nap(10)} text("done"); exit()`;
    const result = await runtime.runRaw(source, { tools: { block } });
    assert.deepEqual([result.category, textsOf(result)], ["completed", ["done"]]);
  });

  it("holds only its socket, and for a reference the root", async () => {
    const held = (pid) =>
      readdirSync(`/proc/${pid}/fd`).map((fd) =>
        readlinkSync(`/proc/${pid}/fd/${fd}`).replace(/:.*/, ""),
      );
    const source = `text((await tools.held(${OWN_PID})).join())`;
    const options = { tools: { ...tools, held } };
    assert.deepEqual(textsOf(await runtime.runRaw(source, options)), ["socket"]);
    const reference = scratch.program("held.mjs", source);
    assert.deepEqual(textsOf(await runtime.run(reference, options)), [`socket,${scratch.root}`]);
  });

  it("repeats no random sequence of another, or of its own last cell", async () => {
    const draws =
      "Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(2)).join()";
    const source = `${OWN_PID}; for (const drawn of [${draws}]) text(drawn);`;
    const reference = scratch.program("random.mjs", source);
    const drawn = [];
    seen.length = 0;
    for (let count = 0; count < 10; count++) {
      drawn.push(...textsOf(await runtime.runRaw(source)));
      drawn.push(...textsOf(await runtime.runRaw(source, { tenant: "kept" })));
      drawn.push(...textsOf(await runtime.run(reference)));
      drawn.push(...(await runtime.runCode(`[${draws}].map(String)`)).value);
    }
    assert.equal(new Set(drawn).size, 120);
    assert.ok(new Set(seen).size > 20 && new Set(seen).size < 30, "some are new, and some kept");
  });

  for (const ending of ["", "exit()", "throw 1", `"x".repeat(2 ** 28).split("")`]) {
    it(`leaves without its template, after ${ending || "a clean end"}`, async () => {
      await runtime.runRaw("1");
      const before = templates();
      const { category } = await runtime.runRaw(`${OWN_PID}; ${ending}`);
      assert.notEqual(category, "host_failure");
      await until(() => !existsSync(`/proc/${seen.at(-1)}`));
      assert.deepEqual(templates(), before);
    });
  }
});
