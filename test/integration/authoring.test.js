import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { CHECKOUT, node, start, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const EXAMPLES = join(CHECKOUT, "examples");
const tsc = (project) => start(join(CHECKOUT, "node_modules/.bin/tsc"), ["-p", project]).done;

describe("sealrun/cell", () => {
  const scratch = useScratch();

  function check(source) {
    fs.mkdirSync(scratch.path("node_modules"), { recursive: true });
    fs.rmSync(scratch.path("node_modules/sealrun"), { force: true });
    fs.symlinkSync(CHECKOUT, scratch.path("node_modules/sealrun"));
    fs.copyFileSync(join(EXAMPLES, "typescript/tsconfig.json"), scratch.path("tsconfig.json"));
    scratch.write("program.ts", `/// <reference types="sealrun/cell" />\n${source}`);
    return tsc(scratch.root);
  }

  it("types the example", async () => {
    const { status, stdout } = await tsc(join(EXAMPLES, "typescript"));
    assert.deepEqual([status, stdout], [0, ""]);
  });

  it("declares every global of a cell", async () => {
    await using runtime = createRuntime();
    const names = textsOf(await runtime.runRaw("Object.keys(globalThis).forEach(text)"));
    assert.ok(names.includes("yield_control"));
    const { status, stdout } = await check(`export const all = [${names.join()}];`);
    assert.deepEqual([status, stdout], [0, ""]);
  });

  it("takes the usual sleep, and the optional fields of MCP content", async () => {
    const { status, stdout } = await check(`
      await new Promise((resolve) => setTimeout(resolve, 1));
      await new Promise<void>((resolve) => setTimeout(resolve, 1));
      setTimeout(() => text(1));
      declare const block: McpContent;
      if (block.type === "image") image(block);
      if (block.type === "resource_link") text([block.description, block.annotations?.priority]);`);
    assert.deepEqual([status, stdout], [0, ""]);
  });

  it("faults what a cell does not have", async () => {
    const { stdout } = await check(`
      declare global { interface SealrunStore { count: number } }
      console.log(process.argv);
      await tools.absent();
      store("count", "one");`);
    for (const fault of ["'console'", "'process'", "'absent'", "type 'number'"]) {
      assert.ok(stdout.includes(fault), `${fault} in ${stdout}`);
    }
  });
});

describe("the examples", () => {
  for (const name of fs.globSync("*.js", { cwd: EXAMPLES })) {
    if (name === "tools.js") continue; // A module for --tools, which the demo runs.
    it(`${name} runs`, async () => {
      const { status, stdout, stderr } = await node([join(EXAMPLES, name)], { cwd: CHECKOUT });
      assert.equal(status, 0, stderr);
      assert.notEqual(stdout, "");
    });
  }
});
