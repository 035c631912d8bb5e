// `--input`, and what `sealrun run` says and records of a program.
import assert from "node:assert/strict";
import { CLI, cli, start } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { digestOf } from "../support/signers.js";

const ECHO = 'text(JSON.stringify(load("input")))';

describe("sealrun run", () => {
  const scratch = useScratch();
  const saved = (reference) => scratch.write("job.json", JSON.stringify(reference));
  const program = () => scratch.programOf({ "echo.mjs": ECHO }, { input: { required: ["a"] } });
  const run = (args, options) => cli(["run", ...args, "--root", scratch.root], options);

  it("takes the input from a file as editors save it, or from stdin", async () => {
    const file = scratch.write("in.json", '\uFEFF{\r\n  "a": [1]\r\n}\r\n');
    for (const ending of [
      await run([saved(program()), "--input", file]),
      await run([saved(scratch.program("echo.mjs", ECHO)), "--input", "-"], { input: '{"a":[1]}' }),
      await cli(["exec", scratch.path("echo.mjs"), "--input", file]),
    ]) {
      assert.deepEqual([ending.status, ending.stdout], [0, '{"a":[1]}\n']);
    }
  });

  for (const [input, message, ...flags] of [
    ['{"a":1,"a":2}', /"a" is given twice/],
    ['{"a":1234567890123456789}', /Put it in quotes/],
    ['{"a":\n,}', /unexpected character \(2:1\)/],
    ["", /unexpected end/],
    [Buffer.from('\uFEFF{"a":1}', "utf16le"), /utf-8/],
    ['{"a":1}', /not both/, "--store", "input=1"],
    ['{"a":1}', /limit of 3 bytes/, "--store-bytes", "3"],
  ]) {
    it(`refuses input with ${message}`, async () => {
      const ending = await run([saved(program()), "--input", "-", ...flags], { input });
      assert.deepEqual([ending.status, ending.stdout], [2, ""]);
      assert.match(ending.stderr, message);
    });
  }

  it("says why a program was refused, and records its name and digest", async () => {
    const flags = ["--store", "input={}", "--attestation", scratch.path("evidence")];
    const { status, stderr } = await run([saved(program()), ...flags]);
    const [advice, last] = stderr.trimEnd().split("\n");
    assert.match(advice, /was refused: input\.a: is required/);
    const { programName, programDigest, attestation } = JSON.parse(scratch.read("evidence"));
    assert.deepEqual([status, attestation.category], [3, "input_refused"]);
    assert.deepEqual(
      [programName, programDigest, attestation],
      ["job", digestOf(program()), JSON.parse(last)],
    );
  });

  it("suggests verify for a refused source reference on a terminal", async () => {
    const file = saved({ ...scratch.program("echo.mjs", ECHO), byteCount: 1 });
    const command = [process.execPath, CLI, "run", file, "--root", scratch.root];
    const inTerminal = "import pty, sys; pty.spawn(sys.argv[1:])";
    const { stdout } = await start("python3", ["-c", inTerminal, ...command], { input: "" }).done;
    assert.match(stdout, /sealrun verify.*\r\n.*size_mismatch/);
  });
});
