// What a team is told before a program runs: of its schema and its approvals.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { Project } from "../build/project.js";
import { CLI } from "../support/processes.js";
import { approvedBy, makeSigner } from "../support/signers.js";

const DAYS = { type: "object", properties: { days: { type: "integer" } }, required: ["days"] };
const JOB = { "jobs/job.mjs": 'text(load("input").days);' };
const FLAG = ["--input-schema", "schema.json"];

describe("sealrun build --input-schema", () => {
  it("takes a file with a BOM and CRLF, and keeps the schema when built again", async () => {
    const saved = `\uFEFF${JSON.stringify(DAYS, null, 4).replaceAll("\n", "\r\n")}`;
    using project = new Project({ ...JOB, "schema.json": saved });
    const { stdout, stderr } = await project.build("job.mjs", ...FLAG);
    assert.match(stdout, /set input to \{"type":"object"/);
    assert.equal(stderr, "");
    assert.match((await project.build("job.mjs")).stdout, /is up to date/);
    assert.deepEqual(project.json("job").input, DAYS);
    assert.equal(await project.run("job", "--store", 'input={"days":7}'), "7\n");
  });

  for (const [text, status, message] of [
    ['{"type":"object","type":"array"}', 2, /schema\.json.*"type" is given twice/],
    ["[]", 2, /must be a JSON object/],
    ['{"type":"integr"}', 1, /schema cannot be used.*integr/],
    ['{"properties":{"days":"integer"}}', 1, /"input\.properties\.days" must be a schema/],
  ]) {
    it(`refuses ${text}, and writes nothing`, async () => {
      using project = new Project({ ...JOB, "schema.json": text });
      const result = await project.tryBuild("job.mjs", ...FLAG);
      assert.match(result.stderr, message);
      assert.deepEqual([result.status, Object.keys(project.snapshot())], [status, ["job.mjs"]]);
    });
  }

  for (const [schema, message] of [
    [{ max: 3 }, /"input\.properties\.days\.max" is no keyword\. The nearest is "max/],
    [{ format: "data" }, /"input\.properties\.days\.format" names no format.*"date"/],
  ]) {
    it(`refuses ${JSON.stringify(schema)}, which checks nothing, and so does approve`, async () => {
      const input = { properties: { days: schema } };
      using project = new Project({ ...JOB, "schema.json": JSON.stringify(input) });
      const building = await project.tryBuild("job.mjs", ...FLAG);
      await project.build("job.mjs");
      const unsigned = JSON.stringify({ ...project.json("job"), input });
      project.write("jobs/job.json", unsigned);
      const { key } = makeSigner(project, "release");
      const approving = project.cli(["approve", "jobs/job.json", "--key", key, "--by", "release"]);
      for (const { stderr } of [building, await approving]) assert.match(stderr, message);
      assert.deepEqual([building.status, (await approving).status], [1, 2]);
      assert.equal(project.read("jobs/job.json"), unsigned);
    });
  }

  it("takes a note of the author's own, and any name for a property", async () => {
    const properties = { max: { "x-own": 1 }, format: { format: "date" } };
    using project = new Project({ ...JOB, "schema.json": JSON.stringify({ properties }) });
    assert.equal((await project.build("job.mjs", ...FLAG)).stderr, "");
  });
});

describe("a program's reviewers and operators", () => {
  it("learn at the start of `mcp` which programs lack approvals", async () => {
    using project = new Project(JOB);
    await project.build("job.mjs");
    const signer = makeSigner(project, "release");
    const signed = approvedBy({ ...project.json("job"), name: "signed" }, signer);
    project.write("signed.json", JSON.stringify(signed));
    project.write("approvers", signer.line);
    const args = ["mcp", "jobs/job.json", "signed.json", "--approvers", "approvers"];
    const { stderr } = await project.cli(args, { input: "" });
    assert.match(stderr, /^.*calls of "job" will be refused: it has 0 of the 1 valid.*\n$/);
  });

  it("are told which directory could not take the text to sign or check", async () => {
    using project = new Project(JOB);
    await project.build("job.mjs");
    const signer = makeSigner(project, "release");
    project.write("jobs/job.json", JSON.stringify(approvedBy(project.json("job"), signer)));
    project.write("approvers", signer.line);
    for (const args of [
      ["verify", "--approvers", "approvers"],
      ["approve", "--key", signer.key, "--by", "release"],
    ]) {
      const noRoom = ["-c", 'ulimit -f 0; exec "$@"', "sh", process.execPath, CLI];
      const command = [...noRoom, ...args, "jobs/job.json", "--root", "jobs"];
      const { stderr } = spawnSync("sh", command, { cwd: project.root, encoding: "utf8" });
      assert.ok(stderr.includes(`cannot write in ${tmpdir()} (EFBIG`), stderr);
    }
  });
});
