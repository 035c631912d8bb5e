// Values that are within every limit of a cell, and would abort an application with a small heap.
import assert from "node:assert/strict";
import { HOST } from "../support/hosts.js";
import { CHECKOUT, node } from "../support/processes.js";

const repeated = (item, rows = 9000) => `Array(${rows}).fill(Array(1000).fill(${item}))`;

const RUNNERS = {
  library: "createRuntime({ tools })",
  client: `await connect({ command: process.execPath, args: [${JSON.stringify(HOST)}], protocol: "framed" }, { tools })`,
};

/** Gives what `expression` comes to in an application that then still runs a cell. */
async function inSmallHeap(expression, runner = RUNNERS.library) {
  const script = `import { createRuntime } from "sealrun";
    import { createCodeTool } from "sealrun/ai";
    import { connect } from "sealrun/client";
    const tools = {
      take: () => {},
      hold: () => new Promise((wake) => setTimeout(wake, 20_000).unref()),
      read: (size) => ({ toJSON: () => [{ file: Buffer.alloc(size) }] }),
    };
    await using runner = ${runner};
    const category = async (running) => (await running).category;
    console.log(JSON.stringify([await (${expression}), (await runner.runCode("1 + 1")).value]));`;
  // Node's releases differ in the young generation, which counts towards the heap's limit.
  const args = [
    "--max-old-space-size=400",
    "--max-semi-space-size=64",
    "--input-type=module",
    "-e",
    script,
  ];
  const { status, stdout, stderr } = await node(args, { cwd: CHECKOUT });
  assert.equal(status, 0, stderr.slice(0, 1000));
  const [found, next] = JSON.parse(stdout);
  assert.equal(next, 2);
  return found;
}

const ending = (method, source, runner) =>
  inSmallHeap(`category(runner.${method}(${JSON.stringify(source)}))`, runner);

describe("an application with a heap of 400 MB", () => {
  for (const [name, runner] of Object.entries(RUNNERS)) {
    for (const source of [
      `return ${repeated("{}")}`,
      `return ${repeated("{}", 2000)}`,
      `await tools.take(${repeated("[]", 2000)})`,
      "await tools.read(300e6)",
    ]) {
      it(`refuses ${source}, in the ${name}`, async () => {
        assert.equal(await ending("runCode", source, runner), "limit_exceeded");
      });
    }
  }

  for (const [method, source] of [
    ["runCode", `return ${repeated("{ 34: 0 }", 1200)}`],
    ["runCode", `return ${repeated("new Uint8Array(0)", 250)}`],
    ["runCode", `await Promise.all(Array(24).fill(${repeated("{}", 100)}).map(tools.hold))`],
    ["runRaw", `await tools.take(${repeated("{}")})`],
    ["runRaw", "await tools.read(300e6)"],
    ["runRaw", "await tools.read(60e6)"],
  ]) {
    it(`refuses ${source}, under ${method}`, async () => {
      assert.equal(await ending(method, source), "limit_exceeded");
    });
  }

  it("has room for one user's value while another's call holds all that it can", async () => {
    const hog = JSON.stringify(`await tools.hold(${repeated("{}", 800)})`);
    const rows = JSON.stringify("Array.from({ length: 20_000 }, (_, id) => ({ id, name: 'a' }))");
    const held = `new Promise((approve) => runner.runCode(${hog}, { approve: () => (approve(), true) }))`;
    assert.equal(
      await inSmallHeap(`${held}.then(() => category(runner.runCode(${rows})))`),
      "completed",
    );
  });

  it("refuses such a value in a store", async () => {
    const source = JSON.stringify(`store("k", ${repeated("{}")})`);
    const read = `(async (session) => (await session.run(${source}), session.store.get("k")))`;
    const code = await inSmallHeap(`${read}(runner.openRawSession()).catch(({ code }) => code)`);
    assert.equal(code, "limit_exceeded");
  });

  it("outlives many large values that it keeps", async () => {
    const code = JSON.stringify(repeated("{}", 700));
    const runs = `Array.fromAsync({ length: 12 }, () => runner.runCode(${code}))`;
    const categories = await inSmallHeap(`${runs}.then((all) => all.map((each) => each.category))`);
    assert.deepEqual([categories[0], categories.at(-1)], ["completed", "limit_exceeded"]);
  });

  it("takes a large Buffer, a long text and many rows", async () => {
    const rows = "Array.from({ length: 1e5 }, (_, id) => ({ id, name: `n${id}`, tags: [1, 2] }))";
    for (const source of ["(await tools.read(20e6))[0].file.length", "'a'.repeat(30e6)", rows]) {
      assert.equal(await ending("runCode", source), "completed", source);
    }
  });

  it("reports the costliest value that it takes to a model", async () => {
    const tool = "createCodeTool({ tools: {}, toolApproval: {}, runtime: runner })";
    const code = JSON.stringify(repeated("{ 34: 0 }", 170));
    assert.equal(
      await inSmallHeap(`category(${tool}.execute({ code: ${code} }, {}))`),
      "completed",
    );
  });
});
