import assert from "node:assert/strict";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { runJob } from "sealrun/test";
import { CHECKOUT, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

describe("runJob", () => {
  const scratch = useScratch();
  const run = (source, options) => runJob(scratch.write("job.ts", source), options);
  before(() => {
    fs.mkdirSync(scratch.path("node_modules"));
    fs.symlinkSync(CHECKOUT, scratch.path("node_modules/sealrun"));
  });

  it("builds a job apart from its folder, and gives its output and calls", async () => {
    scratch.write("rate.ts", "export const rate: number = 2;", 0o666);
    const source = `import { rate } from "./rate.ts";
      text(await tools.pay({ cents: load("input").cents * rate })); await tools.done();`;
    const tools = { pay: ({ cents }) => `paid ${cents}`, done() {} };
    assert.deepEqual(await run(source, { input: { cents: 21 }, tools }), {
      category: "completed",
      output: [{ type: "text", text: "paid 42" }],
      calls: [
        { name: "pay", input: { cents: 42 } },
        { name: "done", input: undefined },
      ],
      error: undefined,
    });
    assert.deepEqual(fs.globSync("*.mjs", { cwd: scratch.root }), []);
  });

  it("gives the full error, with its line", async () => {
    const { category, error } = await run("const a: any = {};\na.b.c;");
    assert.equal(category, "runtime_error");
    assert.match(error, /^TypeError: .*reading 'c'.*job\.mjs:2:/s);
  });

  it("applies the strict rules", async () => {
    const tools = { archive: () => ({ isError: true, content: [] }), remove: () => assert.fail() };
    const { category, calls } = await run("await tools.archive(); await tools.remove()", { tools });
    assert.deepEqual([category, calls.length], ["runtime_error", 1]);
  });

  it("starts the clock at `now`, and sleeps in no time", async () => {
    const source = `text(new Date().toISOString());
      await new Promise((wake) => setTimeout(wake, 3_600_000));
      const late = new Promise((wake) => setTimeout(wake, 1, "late"));
      text(await Promise.race([tools.slow(), late])); await late;
      text(new Date().toISOString());`;
    const tools = { slow: () => sleep(30, "in time") };
    assert.deepEqual(textsOf(await run(source, { now: "2030-01-31T12:00:00Z", tools })), [
      "2030-01-31T12:00:00.000Z",
      "in time",
      "2030-01-31T13:00:00.001Z",
    ]);
  });

  it("answers commands from a fake shell, and fails the test if that throws", async () => {
    const source = `import { sh } from "sealrun/shell";
      text(await sh\`cat \${"a b"}\`); text(await sh\`false\`.catch((error) => error.exitCode));`;
    const answers = { "cat 'a b'": "content", false: { exitCode: 7 } };
    const shell = (command) => answers[command];
    assert.deepEqual(textsOf(await run(source, { shell })), ["content", "7"]);
    await assert.rejects(run(source, { shell: () => assert.fail("unexpected") }), /unexpected/);
    await assert.rejects(run(source, { shell: () => ({ exit_code: 1 }) }), /exit_code/);
  });

  it("refuses a wrong option, and a job that cannot be built", async () => {
    await assert.rejects(run("", { inputs: 1 }), TypeError);
    await assert.rejects(run("", { now: "soon" }), TypeError);
    await assert.rejects(run('import "node:fs"'), /node:fs/);
  });
});
