import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { ADDON_ID, BUILD_ID } from "../../dist/generated/build.js";
import { CHECKOUT, node } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const RUN_BOTH = `
  import { createRuntime } from "sealrun";
  const [root, reference] = process.argv.slice(1);
  await using runtime = createRuntime({ root });
  console.log(JSON.stringify([await runtime.run(reference), await runtime.runRaw("text(1)")]));`;

describe("parts from different builds", () => {
  const scratch = useScratch();

  function copyPackage(name) {
    const cwd = scratch.path(name);
    for (const part of ["package.json", "dist", "prebuilds"]) {
      fs.cpSync(join(CHECKOUT, part), join(cwd, part), { recursive: true });
    }
    fs.symlinkSync(join(CHECKOUT, "node_modules"), join(cwd, "node_modules"));
    return cwd;
  }

  /** Runs a reference and raw source in a copy of the package, after `edit` has changed it. */
  async function runInCopy(name, edit) {
    const cwd = copyPackage(name);
    edit(cwd);
    const reference = JSON.stringify(scratch.program("job.mjs", "text(1)"));
    const args = ["--input-type=module", "--eval", RUN_BOTH, scratch.root, reference];
    const { stdout, stderr } = await node(args, { cwd });
    assert.equal(stderr, "");
    return JSON.parse(stdout);
  }

  const changeId = (pattern, id) => (cwd) => {
    for (const path of fs.globSync(join(cwd, pattern))) {
      const bytes = fs.readFileSync(path, "latin1");
      assert.ok(bytes.includes(id), `${path} holds no id`);
      fs.writeFileSync(path, bytes.replaceAll(id, "0".repeat(id.length)), "latin1");
    }
  };

  it("an unchanged copy runs", async () => {
    const results = await runInCopy("same", () => {});
    assert.deepEqual(
      results.map(({ category }) => category),
      ["completed", "completed"],
    );
  });

  it("a stdio host says at once that its addon is missing", async () => {
    const cwd = copyPackage("no addon");
    fs.rmSync(join(cwd, "prebuilds"), { recursive: true });
    const { stdout, stderr } = await node(["dist/cli/sealrun-host.js"], { cwd, input: "" });
    assert.equal(stdout, "");
    assert.match(
      stderr,
      /^sealrun: no cell can run, because the addon does not load .*npm explore/,
    );
  });

  for (const format of ["esm", "cjs"]) {
    it(`an application bundled as ${format} is told to mark sealrun external, which works`, async () => {
      const cwd = copyPackage(format);
      const contents = `import { createRuntime } from "sealrun";
        createRuntime().runRaw("1").then(({ error, category }) => console.log(error ?? category));`;
      const outfile = join(cwd, format === "esm" ? "out/app.mjs" : "out/app.cjs");
      const printedWith = async (external) => {
        const stdin = { contents, resolveDir: cwd };
        buildSync({
          stdin,
          bundle: true,
          platform: "node",
          format,
          external,
          outfile,
          logLevel: "error",
        });
        const { stdout, stderr } = await node([outfile]);
        return stdout + stderr;
      };
      assert.match(await printedWith([]), /is bundled, mark sealrun as external/);
      assert.equal(await printedWith(["sealrun"]), "completed\n");
    });
  }

  for (const [name, edit] of [
    ["a worker from another build", changeId("dist/worker/main.cjs", BUILD_ID)],
    ["a worker that expects another addon", changeId("dist/worker/main.cjs", ADDON_ID)],
    ["an addon from another build", changeId("dist/generated/build.js", ADDON_ID)],
  ]) {
    it(`${name} runs nothing`, async () => {
      const [sealed, raw] = await runInCopy(name, edit);
      const { category, parserInputBytes, parserInputSha256 } = sealed.attestation;
      assert.deepEqual([category, parserInputBytes, parserInputSha256], ["host_failure", 0, null]);
      assert.deepEqual([raw.category, raw.output, sealed.output], ["host_failure", [], []]);
      assert.match(raw.error, /different build/);
    });
  }
});
