// What a cell's process has, and what it and its template never have, as the kernel shows it.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { createRuntime } from "sealrun";
import { descriptorsOf, mappingsOf, textsHeldBy } from "../support/inspect-process.js";
import { isAlive, templatesOf, workersOf } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";

describe("a cell's process", function () {
  this.timeout(120_000); // Each look reads all of a process's memory.
  const scratch = useScratch();
  let runtime, others;
  beforeEach(function () {
    need(this, "linux");
    others = templatesOf();
    runtime = createRuntime({ root: scratch.root });
  });
  afterEach(() => runtime?.close());

  /** Runs a cell whose text holds `mark`. While it waits, `look` is given the one worker that has it. */
  async function during(kind, mark, look) {
    const source = `await tools.look("${mark}");`;
    let seen;
    const tools = {
      look() {
        const pids = workersOf().filter((pid) => textsHeldBy(pid, [mark]).length > 0);
        seen = pids.map(look);
      },
    };
    const options = { tools, tenant: "one" };
    const { category } = await (kind === "raw"
      ? runtime.runRaw(source, options)
      : runtime.run(scratch.program("job.mjs", source), options));
    assert.deepEqual([category, seen?.length], ["completed", 1]);
    return seen[0];
  }

  for (const kind of ["raw", "reference"]) {
    it(`for a ${kind} cell has one thread, only its own descriptors, and no shared page to write`, async () => {
      const seen = await during(kind, `mark-of-${kind}`, (pid) => ({
        threads: fs.readdirSync(`/proc/${pid}/task`).length,
        descriptors: descriptorsOf(pid),
        shared: mappingsOf(pid).filter(({ mode }) => /^.w.s$/.test(mode)),
      }));
      const { 3: socket, ...rest } = seen.descriptors;
      assert.match(socket, /^socket:/);
      assert.deepEqual(rest, kind === "raw" ? {} : { 4: scratch.root });
      assert.deepEqual([seen.threads, seen.shared], [1, []]);
    });
  }

  it("for a reference has run nothing else, and runs nothing afterwards", async () => {
    const kinds = ["raw", "reference", "reference", "raw"];
    const marks = kinds.map((_, index) => `mark-of-cell-${index}`);
    const pids = new Map();
    for (const [index, kind] of kinds.entries()) {
      const [pid, held] = await during(kind, marks[index], (own) => [own, textsHeldBy(own, marks)]);
      pids.set(pid, [...(pids.get(pid) ?? []), kind]);
      if (kind === "reference") assert.deepEqual(held, [marks[index]]);
    }
    assert.deepEqual(
      [...pids.values()].filter((ran) => ran.includes("reference")),
      [["reference"], ["reference"]],
    );
  });

  it("ends if it crashes in the middle of a message", async () => {
    const earlier = workersOf();
    let hasEnded;
    // This never yields, so the runtime reads nothing and the worker's long write cannot finish.
    const spinUntil = (isTrue, deadline = Date.now() + 10_000) => {
      while (!isTrue() && Date.now() < deadline);
      return isTrue();
    };
    const hold = () => {
      const pid = workersOf().find((each) => !earlier.includes(each));
      const isWriting = () => /^(1|64) 0x3 /.test(fs.readFileSync(`/proc/${pid}/syscall`, "utf8"));
      hasEnded ??=
        spinUntil(isWriting) && process.kill(pid, "SIGABRT") && spinUntil(() => !isAlive(pid));
    };
    const source = `tools.hold();
      await new Promise((wake) => setTimeout(wake, 100));
      await tools.hold("x".repeat(4e6));`;
    const { category } = await runtime.runRaw(source, {
      tools: { hold },
      limits: { timeoutMs: 30_000 },
    });
    assert.deepEqual([hasEnded, category], [true, "host_failure"]);
  });

  it("has a template that holds no cell's text or data", async () => {
    const marks = ["mark-of-raw-text", "mark-of-a-file", "mark-of-a-result", "mark-of-a-path"];
    const tools = { give: () => marks[2] };
    const ran = [
      await runtime.runRaw(`text(await tools.give("${marks[0]}"))`, { tools }),
      await runtime.run(scratch.program(marks[3], `text(await tools.give("${marks[1]}"))`), {
        tools,
      }),
    ];
    assert.deepEqual(
      ran.map(({ output }) => output[0]?.text),
      [marks[2], marks[2]],
    );
    const own = templatesOf().filter((pid) => !others.includes(pid));
    // The guest's name shows that the search finds what is there.
    assert.deepEqual(
      own.map((pid) => textsHeldBy(pid, [...marks, "sealrun:guest"])),
      [["sealrun:guest"]],
    );
  });
});
