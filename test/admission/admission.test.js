// What docs/trusted-core.md says of admission: grants hold, and a journal can only narrow them.
import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { linesOf, rechain } from "../support/journals.js";
import { textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

describe("admission", () => {
  const scratch = useScratch();
  const calls = [];
  const tools = { read: () => 1, erase: () => void calls.push("erase") };
  let runtime;
  before(() => (runtime = createRuntime({ root: scratch.root, tools, allowEval: true })));
  after(() => runtime.close());
  const programOf = (source, fields) =>
    scratch.programOf({ "job.mjs": source }, { grants: { tools: ["read"] }, ...fields });

  it("keeps the reason for a refusal, which names each thing that is missing", async () => {
    const lacking = programOf("1", { grants: { tools: ["read", "pay", "mail"] } });
    assert.match((await runtime.run(lacking)).reason, /tool "pay".*tool "mail"/);
    const typed = programOf("1", { input: { properties: { days: { type: "integer" } } } });
    const { reason, error } = await runtime.run(typed, { store: { input: { days: "x" } } });
    assert.match(reason, /^input\.days: /);
    assert.equal(error, "input_refused");
  });

  it("refuses a key that the schema does not list, whoever wrote the input", async () => {
    const program = programOf("1", { input: { properties: { dryRun: { type: "boolean" } } } });
    const input = { dry_run: true };
    assert.match((await runtime.run(program, { store: { input } })).reason, /dry_run: .*"dryRun"/);
    const open = { ...program, input: { ...program.input, additionalProperties: true } };
    assert.equal((await runtime.run(open, { store: { input } })).category, "completed");
    await assert.rejects(
      runtime.asTool(program).run(input, {}),
      /input_refused: input\.dry_run: .*"dryRun"/,
    );
  });

  describe("of a run whose journal was edited to give it more", () => {
    let count = 0;
    async function resumeWith(source, edit, grants = { tools: ["read"] }) {
      const journal = scratch.path(`${count++}.jsonl`);
      await runtime.run(programOf(source, { grants }), { journal });
      const [start] = linesOf(journal);
      return runtime.resume(scratch.write("edited", rechain([{ ...start, ...edit(start) }])));
    }

    it("gives no tool that was not granted", async () => {
      const more = (start) => ({ tools: [...start.tools, { name: "erase", description: "" }] });
      const { category, cause } = await resumeWith("await tools.erase?.()", more);
      assert.deepEqual([category, calls], ["host_failure", []]);
      assert.match(cause, /needs the tool "erase"/);
    });

    it("gives no eval that was not granted", async () => {
      const resuming = resumeWith('text(eval("1"))', () => ({ allowEval: true }));
      await assert.rejects(resuming, /without eval/);
    });

    it("lifts no granted limit", async () => {
      const more = ({ limits }) => ({ limits: { ...limits, outputItems: 9 } });
      const grants = { tools: [], limits: { outputItems: 1 } };
      const result = await resumeWith("text(1); text(2)", more, grants);
      assert.deepEqual([result.category, textsOf(result)], ["limit_exceeded", ["1"]]);
    });
  });

  it("lists every option when one is misspelt", async () => {
    for (const method of ["run", "runRaw", "runCode"]) {
      await assert.rejects(runtime[method]("1", { tenent: "a" }), /"tenent".*limits, tenant/);
    }
  });
});
