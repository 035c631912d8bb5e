import assert from "node:assert/strict";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { CHECKOUT, cli, startCli, until } from "../support/processes.js";
import { CANARY } from "../support/reference-cases.js";
import { sha256, useScratch } from "../support/scratch.js";

const HIGHLIGHTED = 'LIMIT <span class="hljs-number">1000</span>';

const OLDER_LINE = '{"runId":"1","requestedSha256":null,"attestation":{"category":"completed"}}\n';

describe("sealrun run and exec", () => {
  const scratch = useScratch();
  const inRoot = (args, options) => cli([...args, "--root", scratch.root], options);
  const pinned = (source) =>
    scratch.write("job.ref", JSON.stringify(scratch.program("job.mjs", source)));

  it("pins and runs a bundle of highlight.js, and refuses it with one digit changed", async () => {
    const entryPoints = [join(CHECKOUT, "examples/typescript/report.ts")];
    const [{ text: source }] = buildSync({
      entryPoints,
      bundle: true,
      format: "esm",
      write: false,
    }).outputFiles;
    assert.ok(source.length > 500_000);
    const { stdout: input } = await inRoot(["pin", scratch.write("big.mjs", source)]);

    const good = await inRoot(["run", "-", "--json"], { input });
    const { output, attestation } = JSON.parse(good.stdout);
    assert.deepEqual([good.status, output], [0, [{ type: "text", text: HIGHLIGHTED }]]);
    assert.equal(attestation.parserInputSha256, sha256(source));

    scratch.write("big.mjs", source.replace("LIMIT 1000", "LIMIT 9000"));
    const bad = await inRoot(["run", "-"], { input });
    assert.deepEqual(
      [bad.status, bad.stdout, JSON.parse(bad.stderr).category],
      [3, "", "digest_mismatch"],
    );
    const explained = await inRoot(["verify", "-"], { input });
    assert.equal(explained.status, 3);
    assert.match(
      explained.stderr,
      new RegExp(`expected: sha256 ${sha256(source)}\n.*found: .*\n.*pin it again`),
    );
  });

  for (const [signal, status, expected] of [
    ["SIGINT", 1, /"category":"cancelled","parserInputBytes":18/],
    ["SIGKILL", null, /^$/],
  ]) {
    it(`leaves no older success behind after ${signal}`, async () => {
      const evidence = scratch.write("evidence", OLDER_LINE);
      const run = startCli([
        "run",
        pinned("text(1); for (;;);"),
        "--root",
        scratch.root,
        "--attestation",
        evidence,
      ]);
      await until(() => run.printed.stdout === "1\n");
      run.child.kill(signal);
      assert.equal((await run.done).status, status);
      assert.match(scratch.read("evidence"), expected);
    });
  }

  it("says nothing of the source, path, environment or exception of a failed run", async () => {
    const reference = scratch.program(`${CANARY}/${CANARY}.mjs`, `throw new Error("${CANARY}")`);
    const options = { input: JSON.stringify(reference), env: { ...process.env, SECRET: CANARY } };
    const { status, stdout, stderr } = await inRoot(
      ["run", "-", "--attestation", scratch.path("evidence")],
      options,
    );
    assert.deepEqual([status, JSON.parse(stderr).category], [1, "runtime_error"]);
    assert.doesNotMatch(
      stdout + stderr + scratch.read("evidence"),
      new RegExp(`${CANARY}|${scratch.root}`),
    );
  });

  it("says that a call may have happened, if the run fails while it is open", async () => {
    const tools = scratch.write("slow.mjs", "export const pay = () => new Promise(() => {});");
    const { status, stderr } = await inRoot([
      "run",
      pinned("tools.pay(); null.x"),
      "--tools",
      tools,
    ]);
    assert.match(stderr, /^sealrun: a call has no result, and may have happened/);
    assert.equal(status, 1);
  });

  it("keeps what a tools module logs off stdout", async () => {
    const tools = scratch.write("loud.mjs", "export const t = () => console.log('noise');");
    const { stdout, stderr } = await cli(["exec", "-", "--tools", tools], {
      input: "await tools.t(); text(1)",
    });
    assert.deepEqual([stdout, stderr], ["1\n", "noise\n"]);
  });

  it("cancels and attests when a tool throws outside a call", async () => {
    const tools = scratch.write("stray.mjs", "export const t = () => void setTimeout(() => boom);");
    const job = pinned("await tools.t(); await new Promise((wake) => setTimeout(wake, 9e6))");
    const { status, stdout } = await inRoot(["run", job, "--json", "--tools", tools]);
    assert.deepEqual([status, JSON.parse(stdout).attestation.category], [1, "cancelled"]);
  });

  it("exec has run's eval rule, and the full error", async () => {
    const refused = await cli(["exec", "-"], { input: 'text(1);\neval("2")' });
    assert.deepEqual([refused.status, refused.stdout], [1, "1\n"]);
    assert.match(refused.stderr, /^EvalError: .*\n {4}at exec_main.mjs:2:1\n$/);
    assert.equal(
      (await cli(["exec", "-", "--allow-eval"], { input: 'text(eval("2"))' })).stdout,
      "2\n",
    );
  });

  it("reads settings as people save them, beneath the flags", async () => {
    const config = scratch.write(
      "conf/s.toml",
      '\ufeffroot = ".."\r\n[limits]\r\noutputBytes = 1\r\n',
    );
    const args = ["run", pinned("text(12)"), "--config", config];
    assert.equal(JSON.parse((await cli(args)).stderr).category, "limit_exceeded");
    assert.equal((await cli([...args, "--output-bytes", "2"])).stdout, "12\n");
  });
});
