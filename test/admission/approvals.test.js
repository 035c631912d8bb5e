import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { createRuntime, verify } from "sealrun";
import { makeTeam, SPOILED } from "../support/approval-cases.js";
import { CHECKOUT, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { approvedBy } from "../support/signers.js";

describe("approvals", () => {
  const scratch = useScratch();
  const tools = { double: (n) => n * 2, other: () => {} };
  const open = () => createRuntime({ root: scratch.root, policy: team.policy, tools });
  const categoryOf = async (program) => (await runtime.run(program)).category;
  let team, runtime;

  before(() => {
    team = makeTeam(scratch);
    runtime = open();
  });
  afterEach(() => team.reset());
  after(() => runtime.close());

  it("runs a program that was approved with ssh-keygen alone, and names the approvers", async () => {
    const result = await runtime.run(team.approved);
    assert.deepEqual(textsOf(result), ["42"]);
    assert.deepEqual(runtime.counters, { isolatesClaimed: 1, parses: 2, toolCalls: 1 });
    assert.deepEqual(
      result.approvers,
      [team.release, team.security].map(({ name, fingerprint }) => ({ by: name, fingerprint })),
    );
  });

  it("accepts what the manual's shell commands make", async () => {
    const page = fs.readFileSync(join(CHECKOUT, "docs/approvals.md"), "utf8");
    const [, commands] = /### Signing by hand.*?```sh\n(.*?)```/s.exec(page);
    const program = { ...team.program, description: 'Café "€"\n', input: { maximum: 1.5 } };
    scratch.write("job.json", JSON.stringify(approvedBy(program, team.security), null, 4));
    fs.copyFileSync(team.release.key, scratch.path("release-key"));
    execFileSync("sh", ["-ec", commands], { cwd: scratch.root, stdio: "pipe" });
    const options = { root: scratch.root, policy: team.policy };
    assert.equal((await verify(scratch.read("approved.json"), options)).approvals.length, 2);
  });

  for (const [title, make, category] of SPOILED) {
    it(`refuses ${title}, with no isolate, parse or tool call`, async () => {
      assert.equal(await categoryOf(team.approved), "completed"); // Now it is remembered.
      const { counters } = runtime;
      const spoiled = make(team);
      const result = await runtime.run(spoiled);
      assert.deepEqual(
        [result.category, result.error, result.cause],
        [category, category, undefined],
      );
      assert.deepEqual(runtime.counters, counters);
      await assert.rejects(verify(spoiled, { root: scratch.root, policy: team.policy }), {
        code: category,
      });
    });
  }

  it("refuses raw code, unless the operator says otherwise", async () => {
    await assert.rejects(runtime.runRaw("text(1)"), /runs references only/);
    await using lenient = createRuntime({ policy: team.policy, referenceOnly: false });
    assert.deepEqual(textsOf(await lenient.runRaw("text(1)")), ["1"]);
  });

  it("follows an edit of either file at once", async () => {
    for (const [name, content] of [
      ["approvers", team.release.line],
      ["revoked", team.security.publicKey],
    ]) {
      assert.equal(await categoryOf(team.approved), "completed");
      scratch.write(name, content);
      assert.equal(await categoryOf(team.approved), "approval_refused");
      team.reset();
    }
    assert.equal(await categoryOf(team.approved), "completed");
  });
});
