// The two rule sets in the library. test/contract/entry-points.integration.js has the other entry points.
import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { itKeepsStrictRules, useActsFile } from "../support/strict-cases.js";
import tools from "../support/strict-tools.js";

describe("the rules", () => {
  const scratch = useScratch();
  const actsFile = useActsFile(scratch);
  let runtime;
  before(() => (runtime = createRuntime({ root: scratch.root, tools })));
  after(() => runtime.close());

  describe("of a reference", () => {
    itKeepsStrictRules(actsFile, async (source) => {
      const { category, cause } = await runtime.run(scratch.program("job.mjs", source));
      return { category, cause };
    });

    it("keep the program's own words out of the cause", async () => {
      const source = 'setTimeout(() => { throw new Error("se" + "cret") }, 9e6)';
      const result = await runtime.run(scratch.program("job.mjs", source));
      assert.equal(result.error, "runtime_error");
      assert.doesNotMatch(JSON.stringify(result), /secret/);
    });

    it("wait for a paused call that nobody awaits", async () => {
      const [job, journal] = [scratch.program("job.mjs", "tools.list().then(text)"), "paused"];
      const options = { journal: scratch.path(journal), approve: () => "pause" };
      const { category, paused } = await runtime.run(job, options);
      assert.deepEqual([category, paused.length], ["cancelled", 1]);
      const resumed = await runtime.resume(options.journal, { approve: () => true });
      assert.deepEqual(textsOf(resumed), ['["ada","bob","cy"]']);
    });

    it("refuse bytes, for which a job's JSON has no form", async () => {
      const source = `await tools.read().catch(text);
        try { tools.read(Uint8Array.of(1)) } catch (error) { text(error.message) }`;
      const options = { tools: { read: () => ({ file: Buffer.from("hi") }) } };
      const [result, input] = textsOf(await runtime.run(scratch.program("b.mjs", source), options));
      assert.match(result, /^the tool ran, but its result\.file is a Uint8Array.*base64/);
      assert.match(input, /^input is a Uint8Array/);
    });

    it("refuse a Buffer in the words that they have for a Uint8Array", async () => {
      const source = `for (const file of [Buffer.alloc(2e7), new Uint8Array(2e7)]) {
        try { tools.read({ file }) } catch (error) { text(error.message) } }`;
      await using web = createRuntime({
        root: scratch.root,
        globals: "web",
        limits: { memoryMb: 64 },
      });
      const result = await web.run(scratch.program("c.mjs", source), { tools: { read() {} } });
      const refusal =
        "input.file is a Uint8Array, which JSON cannot hold. Convert it to text, such as base64.";
      assert.deepEqual(textsOf(result), [refusal, refusal]);
    });
  });

  describe("of runCode", () => {
    itKeepsStrictRules(actsFile, async (code) => {
      const { category, error } = await runtime.runCode(code);
      return { category, error: error?.message };
    });

    it("fail if a timer would change the value", async () => {
      const code = "const rows = []; setTimeout(() => rows.push(1), 9e6); return rows";
      assert.match((await runtime.runCode(code)).error.message, /timer.*Await/);
    });

    it("take a failure that is returned, logged or cloned as seen", async () => {
      for (const code of [
        "tools.archive()",
        "(await tools.archive()).content",
        "console.log(await tools.archive()); await tools.list()",
        "structuredClone(await tools.archive()).isError",
      ]) {
        assert.equal((await runtime.runCode(code)).error, undefined, code);
      }
      const { logs } = await runtime.runCode("console.log(await tools.archive())");
      assert.match(logs[0].text, /isError: true/);
    });

    it("refuse a tool that is used as text", async () => {
      const { error } = await runtime.runCode("`Dear ${tools.list}`.trim()");
      assert.match(error.message, /^tools\.list is a function/);
    });
  });

  describe("of a raw cell", () => {
    it("are Codex's", async () => {
      const source = `await tools.archive(); Promise.reject(1); setTimeout(() => text("late"), 9e6);
        text([new Map(), NaN, await tools.give({ what: "set" }), typeof String(text)]);
        await tools.lose().catch(text); tools.list().then(text)`;
      const result = await runtime.runRaw(source);
      assert.deepEqual(
        [result.category, textsOf(result)],
        ["completed", ['[{},null,{"ids":{}},"string"]', "the line went dead"]],
      );
    });
  });

  it("refuse a first entry of a store that JSON would lose", async () => {
    await assert.rejects(runtime.runRaw("", { store: { input: { ids: new Set([1]) } } }), {
      name: "TypeError",
      message: /"input"\.ids is a Set/,
    });
  });
});
