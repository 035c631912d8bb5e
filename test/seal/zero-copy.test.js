// Witnesses of "V8 parses the buffer that was hashed" that owe nothing to the attestation.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { resolveSettings } from "../../dist/config/settings.js";
import { encodeMessage } from "../../dist/ipc/framing.js";
import { ToWorker } from "../../dist/ipc/messages.js";
import { CLI, start, textsOf, workersOf } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";

/** The address of each read-only anonymous mapping that starts with these bytes. */
function findSealed(pid, memory, bytes) {
  const maps = fs.readFileSync(`/proc/${pid}/maps`, "utf8");
  return [...maps.matchAll(/^(\w+)-\w+ r--p 0+ 00:00 0 *$/gm)]
    .map(([, address]) => Number.parseInt(address, 16))
    .filter((address) => {
      const found = Buffer.alloc(bytes.length);
      fs.readSync(memory, found, 0, found.length, address);
      return found.equals(bytes);
    });
}

describe("zero copy", () => {
  const scratch = useScratch();

  async function witness(reference) {
    const script = join(import.meta.dirname, "parse-witness.js");
    const args = ["--no-node-snapshot", script, scratch.root, JSON.stringify(reference)];
    const { child, done } = start(process.execPath, args, { stdio: Array(4).fill("pipe") });
    const setup = JSON.stringify({
      rules: "strict",
      tools: [],
      limits: resolveSettings({}).limits,
    });
    child.stdio[3].resume().write(encodeMessage(ToWorker.start, setup.length, setup));
    const { stdout, stderr } = await done;
    assert.equal(stderr, "");
    return JSON.parse(stdout);
  }

  for (const [name, pin] of [
    ["ASCII source", (source) => scratch.program("late.mjs", source)],
    [
      "a program's import",
      (source) =>
        scratch.programOf(
          { "a.mjs": 'import "./late.mjs";', "late.mjs": source },
          { grants: { tools: ["patch"] } },
        ),
    ],
  ]) {
    it(`V8 reads ${name} from the read-only buffer itself`, async () => {
      // V8 compiles `late` on its first call, from wherever it holds the source.
      const source = "function late() { return 1111; } await tools.patch(); text(late());";
      const others = workersOf();
      const patch = () => {
        const [pid] = workersOf().filter((each) => !others.includes(each)); // The oldest has the cell.
        const memory = fs.openSync(`/proc/${pid}/mem`, "r+");
        const addresses = findSealed(pid, memory, Buffer.from(source));
        assert.equal(addresses.length, 1);
        fs.writeSync(memory, "2222", addresses[0] + source.indexOf("1111"));
        fs.closeSync(memory);
      };
      await using runtime = createRuntime({ root: scratch.root, tools: { patch } });
      assert.deepEqual(textsOf(await runtime.run(pin(source))), ["2222"]);
    });
  }

  for (const [name, source] of [
    ["ASCII", "text(1);\r\n// the end"],
    ["non-ASCII", '\ufefftext("é e\u0301 日本 😀");\r\n'],
  ]) {
    it(`V8's inspector sees one module, equal to the ${name} file`, async () => {
      assert.deepEqual(await witness(scratch.program("seen.mjs", source)), [
        { url: "exec_main.mjs", isModule: true, scriptSource: source },
      ]);
    });
  }

  // V8 tells its inspector of a module when it links it, so it tells of none that nothing imports.
  it("V8's inspector sees each imported file of a program once, and no other", async () => {
    const sources = {
      "main.mjs": 'import "bare"; import "./lib/é.mjs";\r\n',
      "vendor/bare.mjs": "text(1);",
      "lib/é.mjs": '\ufeffimport "../vendor/bare.mjs"; text("日本 😀");',
    };
    assert.deepEqual(
      await witness(scratch.programOf(sources, { imports: { bare: "vendor/bare.mjs" } })),
      Object.entries(sources).map(([url, scriptSource]) => ({ url, isModule: true, scriptSource })),
    );
  });

  it("V8 parses a listed file that nothing imports, and does not run it", async () => {
    await using runtime = createRuntime({ root: scratch.root });
    const runWith = (unused) =>
      runtime.run(scratch.programOf({ "main.mjs": "text(1);", "unused.mjs": unused }));
    assert.deepEqual(textsOf(await runWith("text(2);")), ["1"]);
    assert.equal((await runWith("text(2")).error, "syntax_error");
  });

  it("the file is opened once and read once, in all processes together", async function () {
    need(this, "strace");
    const input = JSON.stringify(scratch.program("only-once.mjs", "text(1)"));
    const trace = ["-f", "-y", "-o", scratch.path("trace")];
    trace.push("-e", "trace=open,openat,openat2,read,pread64,readv,preadv,mmap");
    const command = [process.execPath, CLI, "run", "-", "--root", scratch.root];
    const { stdout } = await start("strace", [...trace, ...command], { input }).done;
    assert.equal(stdout, "1\n");
    const calls = scratch.read("trace").matchAll(/^\d+ +(\w+)\(.*only-once\.mjs[">]/gm);
    assert.deepEqual(
      [...calls].map(([, call]) => call),
      ["openat", "read"],
    );
  });
});
