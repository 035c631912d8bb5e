import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { CHECKOUT, cli, node } from "../support/processes.js";
import { sha256, useScratch } from "../support/scratch.js";

const TOOLS = ["--tools", join(CHECKOUT, "examples/tools.js")];

const OLDER_LINE = '{"runId":"1","requestedSha256":null,"attestation":{"category":"completed"}}\n';

describe("the command line", () => {
  const scratch = useScratch();
  const inRoot = (args, options) => cli([...args, "--root", scratch.root], options);
  const pinned = (source) =>
    scratch.write("job.ref", JSON.stringify(scratch.program("job.mjs", source)));

  it("writes one evidence line, and gives parameters as data", async () => {
    const evidence = scratch.write("evidence", OLDER_LINE);
    const source = "text(load('a=')); text(load('a'))";
    const args = ["run", pinned(source), "--attestation", evidence, "--store", 'a="b=\\"c"'];
    const { stdout, stderr } = await inRoot(args);
    assert.equal(stdout, 'undefined\nb="c\n');
    const line = JSON.parse(scratch.read("evidence"));
    assert.deepEqual(Object.keys(line), [
      "time",
      "runId",
      "requestedSha256",
      "sealrunVersion",
      "confinement",
      "attestation",
    ]);
    assert.deepEqual(
      [line.requestedSha256, line.attestation],
      [sha256(source), JSON.parse(stderr)],
    );
  });

  it("calls the tools of a module", async () => {
    const job = pinned(fs.readFileSync(join(CHECKOUT, "examples/jobs/invoice.mjs")));
    const { stdout } = await inRoot([
      "run",
      job,
      ...TOOLS,
      "--store",
      'input={"customer":"globex"}',
    ]);
    assert.equal(stdout, "globex: 1 orders, 35.70 with tax\n");
  });

  for (const [name, args, status, message] of [
    ["a malformed reference", () => ["run", scratch.write("r", "{")], 3, /invalid_request/],
    [
      "a UTF-16 reference",
      () => ["run", scratch.write("r", Buffer.from("\ufeff{}", "utf16le"))],
      3,
      /UTF-8/,
    ],
    ["an endless reference", () => ["verify", "/dev/zero"], 3, /longer than/],
    ["a missing reference", () => ["run", scratch.path("none")], 2, /cannot read/],
    ["a bad limit", () => ["run", pinned("1"), "--timeout-ms", "soon"], 2, /whole number/],
    ["a bad store value", () => ["run", pinned("1"), "--store", "a=b"], 2, /not JSON/],
    ["missing tools", () => ["run", pinned("1"), "--tools", "none.js"], 2, /cannot load tools/],
    [
      "an unknown setting",
      () => ["exec", "-", "--config", scratch.write("c", "x = 1")],
      2,
      /"x" is not a known/,
    ],
    [
      "evidence over the reference",
      () => ["run", pinned("1"), "--attestation", scratch.path("job.ref")],
      2,
      /was left alone/,
    ],
  ]) {
    it(`exits ${status} with no stack for ${name}`, async () => {
      const result = await inRoot(args());
      assert.equal(result.status, status);
      assert.match(result.stderr, message);
      assert.doesNotMatch(result.stderr, /^\s+at /m);
    });
  }

  it("doctor runs real cells", async () => {
    const { status, stdout } = await cli(["doctor"]);
    assert.equal(status, 0);
    assert.match(stdout, /^ok +reference +ran a pinned file/m);
  });

  it("the demo prints what the README shows", async () => {
    const { stdout } = await node([join(CHECKOUT, "examples/demo.js")]);
    assert.match(stdout, /digest_mismatch/);
    assert.ok(fs.readFileSync(join(CHECKOUT, "README.md"), "utf8").includes(stdout));
  });
});
