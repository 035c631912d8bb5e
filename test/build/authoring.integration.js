import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { CHECKOUT, node, start, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const EXAMPLES = join(CHECKOUT, "examples");
const tsc = (project) => start(join(CHECKOUT, "node_modules/.bin/tsc"), ["-p", project]).done;

const OTHER_TYPES = {
  "the DOM": { lib: ["esnext", "dom"] },
  Node: { types: ["node"], typeRoots: [join(CHECKOUT, "node_modules/@types")] },
};

const WEB_PROGRAM = `import "sealrun/cell/web";
  const url: URL = new URL("/a?b=1", "https://example.com");
  for (const [key, value] of url.searchParams) console.log(key.length, value.length);
  const bytes = new TextEncoder().encode(atob(btoa(crypto.randomUUID())));
  const hmac = { name: "HMAC", hash: "SHA-256" } as const;
  const key: CryptoKey = await crypto.subtle.importKey("raw", bytes, hmac, false, ["sign"]);
  text(new TextDecoder().decode(await crypto.subtle.sign("HMAC", key, bytes)));
  const signal: AbortSignal = AbortSignal.any([new AbortController().signal]);
  signal.addEventListener("abort", (event: Event) => text(event.type), { once: true });
  clearInterval(setInterval((step: number) => step + performance.now(), 1, 2));
  await new Promise<string>((resolve) => setTimeout(resolve, 1, "done"));
  await new Promise((resolve) => setTimeout(resolve, 1));
  const packed: Buffer = Buffer.concat([Buffer.from("6162", "hex"), bytes]).subarray(1);
  text([packed.toString("base64url"), packed.readUInt16BE(0), packed instanceof Buffer]);
  text(await crypto.subtle.digest("SHA-1", packed).then((sum) => Buffer.from(sum).toString("hex")));
  text(structuredClone(new Map([[1, 2]])).size);`;

describe("sealrun/cell", () => {
  const scratch = useScratch();

  function check(source, compilerOptions = {}) {
    fs.mkdirSync(scratch.path("node_modules"), { recursive: true });
    fs.rmSync(scratch.path("node_modules/sealrun"), { force: true });
    fs.symlinkSync(CHECKOUT, scratch.path("node_modules/sealrun"));
    const config = JSON.parse(fs.readFileSync(join(EXAMPLES, "typescript/tsconfig.json"), "utf8"));
    Object.assign(config.compilerOptions, compilerOptions);
    fs.writeFileSync(scratch.path("tsconfig.json"), JSON.stringify(config));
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

  it("declares every web global, for a program that asks", async () => {
    await using runtime = createRuntime();
    const list = "Object.getOwnPropertyNames(globalThis).forEach((name) => text(name))";
    const plain = textsOf(await runtime.runRaw(list));
    const names = textsOf(await runtime.runCode(list)).filter((name) => !plain.includes(name));
    assert.ok(names.includes("structuredClone"));
    const source = `${WEB_PROGRAM} export const all = [${names.join()}];`;
    const { status, stdout } = await check(source, { skipLibCheck: false });
    assert.deepEqual([status, stdout], [0, ""]);
    const faults = await check(`import "sealrun/cell/web"; fetch(""); crypto.subtle.encrypt();`);
    assert.match(faults.stdout, /'fetch'[^]*'encrypt'/);
  });

  it("types a web program that runs", async () => {
    await using runtime = createRuntime();
    const { category, error } = await runtime.runCode(WEB_PROGRAM.replace(/^import.*/, ""));
    assert.equal(category, "completed", error?.message);
  });

  for (const [name, options] of Object.entries(OTHER_TYPES)) {
    it(`compiles beside the types of ${name}`, async () => {
      const uses = `text(new URL("a:b").href); console.log(structuredClone([1])[0]);`;
      for (const source of [uses, `import "sealrun/cell/web"; ${uses}`]) {
        const { status, stdout } = await check(source, options);
        assert.deepEqual([status, stdout], [0, ""]);
      }
    });
  }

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
    // These do not run alone. The demo runs the first, and the others have tests of their own.
    if (["tools.js", "ai.js", "ai-approval.js", "service.js"].includes(name)) continue;
    it(`${name} runs`, async () => {
      const { status, stdout, stderr } = await node([join(EXAMPLES, name)], { cwd: CHECKOUT });
      assert.equal(status, 0, stderr);
      assert.notEqual(stdout, "");
    });
  }
});
