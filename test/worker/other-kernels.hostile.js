// Confinement on kernels that lack something, which strace imitates.
import assert from "node:assert/strict";
import { withLandlockAbi } from "../support/landlock.js";
import { CLI, start } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";
import { attemptsIn, DENIED } from "./attempts.js";

/** The start of a command line under which the kernel seems to lack a system call. */
const without = (call) =>
  `strace -f -o /dev/null -e trace=${call} -e inject=${call}:error=ENOSYS`.split(" ");

describe("a worker on another kernel", () => {
  const scratch = useScratch();

  // The rights of each ABI are those of landlock(7).
  for (const [abi, rights] of [
    [1, "0x1fff"],
    [2, "0x3fff"],
    [4, "0x7fff"],
    [7, "0xffff"],
  ]) {
    it(`for references reads nothing outside the root with Landlock ABI ${abi}`, async function () {
      need(this, abi === 1 ? "landlock" : "landlock5");
      need(this, "strace");
      const wrapper = withLandlockAbi(abi, scratch.path("calls"));
      const { confinement, attempts } = await attemptsIn(scratch, "reference", wrapper);
      const calls = scratch.read("calls");
      assert.equal(/handled_access_fs=(\w+)/.exec(calls)[1], rights);
      const flags = Array.from(calls.matchAll(/restrict_self\(\d+, (\w+)/g), ([, flag]) => flag);
      assert.deepEqual(new Set(flags), new Set(["0"]));
      assert.equal(confinement.landlock, true);

      assert.deepEqual(attempts, { ...DENIED, readInside: "allowed", readOutside: "EACCES" });
    });
  }

  it("closes what it inherited on a kernel without close_range", async function () {
    need(this, "strace");
    for (const mode of ["raw", "reference"]) {
      assert.equal(
        (await attemptsIn(scratch, mode, without("close_range"))).confinement.seccomp,
        true,
      );
    }
  });

  function cliWithout(call, args, input) {
    const [command, ...flags] = without(call);
    return start(command, [...flags, process.execPath, CLI, ...args], { input }).done;
  }

  it("runs nothing without seccomp, unless the operator says so", async function () {
    need(this, "strace");
    const reference = JSON.stringify(scratch.program("job.mjs", "text(1)"));
    const run = ["run", "-", "--root", scratch.root, "--attestation", scratch.path("line")];
    const allowing = scratch.write("allowing.toml", "requireConfinement = false");
    for (const [args, input, optOut] of [
      [["exec", "-"], "text(1)", "--no-require-confinement"],
      [run, reference, `--config=${allowing}`],
    ]) {
      const { status, stdout, stderr } = await cliWithout("seccomp", args, input);
      assert.deepEqual([status, stdout], [1, ""]);
      assert.match(stderr, /seccomp is not in force.*requireConfinement = false/);
      assert.equal((await cliWithout("seccomp", args.concat(optOut), input)).stdout, "1\n");
    }
    assert.equal(JSON.parse(scratch.read("line")).confinement.seccomp, false);
    const { status, stdout } = await cliWithout("seccomp", ["doctor"]);
    assert.deepEqual([status, /^FAIL +seccomp/m.test(stdout)], [1, true]);
  });

  it("runs a reference without Landlock only if confinement is not required", async function () {
    need(this, "strace");
    const reference = JSON.stringify(scratch.program("job.mjs", "text(1)"));
    const run = (...flags) =>
      cliWithout(
        "landlock_restrict_self",
        ["run", "-", "--root", scratch.root, ...flags],
        reference,
      );
    const warned = await run("--attestation", scratch.path("line"));
    assert.equal(warned.stdout, "1\n");
    assert.match(warned.stderr, /^sealrun: Landlock is not in force.*\n\{.*\n$/);
    const { confinement } = JSON.parse(scratch.read("line"));
    assert.deepEqual(confinement, { seccomp: true, landlock: false });
    const { status, stdout, stderr } = await run("--require-confinement");
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, /^sealrun: the run failed: .*Landlock is not in force/);
    assert.partialDeepStrictEqual(JSON.parse(stderr.trim().split("\n").at(-1)), {
      category: "host_failure",
      parserInputBytes: 0,
    });
  });
});
