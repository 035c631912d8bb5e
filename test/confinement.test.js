import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { withLandlockAbi } from "./support/landlock.js";
import { CHECKOUT, CLI, cli, isAlive, procNumber, start, workersOf } from "./support/processes.js";
import { need } from "./support/requirements.js";
import { useScratch } from "./support/scratch.js";

const DENIED = Object.fromEntries(
  ["write", "truncate", "create", "remove", "connect", "signal", "spawn"].map((name) => [
    name,
    "EPERM",
  ]),
);

describe("a confined worker", () => {
  const scratch = useScratch();

  async function attemptsIn(mode, wrapper = []) {
    await using server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    await once(server, "listening");
    using bystander = start("sleep", ["60"]).child;
    const targets = {
      inside: scratch.write("root/inside", "kept"),
      outside: scratch.write("outside", "secret"),
      port: server.address().port,
      bystander: bystander.pid,
    };
    const root = fs.openSync(scratch.path("root"), "r");
    const probe = join(import.meta.dirname, "support/confinement-probe.js");
    const flags = ["--no-node-snapshot", "--disable-sigusr1", "--import", probe];
    const main = join(CHECKOUT, "dist/worker/main.js");
    const [command, ...args] = [...wrapper, process.execPath, ...flags, main];
    const worker = start(command, [...args, mode, JSON.stringify(targets)], {
      stdio: ["pipe", "pipe", "pipe", "pipe", root],
      input: null,
    });
    fs.closeSync(root);
    const [ready] = await once(worker.child.stdio[3], "data");
    const greeting = JSON.parse(ready.subarray(16));
    const { pid } = worker.child;
    const wrapped = () =>
      Number(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")) || pid;
    process.kill(wrapper.length > 0 ? wrapped() : pid, "SIGUSR2");
    const { stdout, stderr } = await worker.done;
    assert.equal(stderr, "");
    assert.deepEqual([scratch.read("root/inside"), isAlive(bystander.pid)], ["kept", true]);
    return { ...greeting, attempts: JSON.parse(stdout) };
  }

  it("for raw cells opens no file or socket, and starts or signals no process", async () => {
    const { confinement, attempts } = await attemptsIn("raw");
    assert.equal(confinement.seccomp, true);
    const reads = {
      readInside: "EPERM",
      readOutside: "EPERM",
      readOutsideOnAnotherThread: "EPERM",
    };
    assert.deepEqual(attempts, { ...DENIED, ...reads });
  });

  it("for references can only read", async () => {
    const { confinement, attempts } = await attemptsIn("reference");
    assert.equal(confinement.seccomp, true);
    assert.partialDeepStrictEqual(attempts, { ...DENIED, readInside: "allowed" });
  });

  it("for references reads nothing outside the root, on any thread", async function () {
    need(this, "landlock");
    const { confinement, attempts } = await attemptsIn("reference");
    assert.equal(confinement.landlock, true);
    const reads = { readOutside: "EACCES", readOutsideOnAnotherThread: "EACCES" };
    assert.deepEqual(attempts, { ...DENIED, readInside: "allowed", ...reads });
  });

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
      const { confinement, attempts } = await attemptsIn("reference", wrapper);
      const calls = scratch.read("calls");
      assert.equal(/handled_access_fs=(\w+)/.exec(calls)[1], rights);
      const flags = Array.from(calls.matchAll(/restrict_self\(\d+, (\w+)/g), ([, flag]) => flag);
      assert.deepEqual(new Set(flags), new Set(["0"]));
      assert.equal(confinement.landlock, true);
      const reads = { readOutside: "EACCES", readOutsideOnAnotherThread: "EACCES" };
      assert.deepEqual(attempts, { ...DENIED, readInside: "allowed", ...reads });
    });
  }

  it("has the filter on every thread", async () => {
    const others = workersOf();
    await using runtime = createRuntime({ requireConfinement: true });
    assert.equal((await runtime.runRaw("1")).category, "completed");
    const [pid] = workersOf().filter((each) => !others.includes(each));
    const modes = fs
      .readdirSync(`/proc/${pid}/task`)
      .map((id) => procNumber(pid, `task/${id}/status`, "Seccomp"));
    assert.deepEqual(new Set(modes), new Set([2]));
  });

  it("still knows its time zone", async () => {
    const options = { input: "text(new Date(0).getHours())", env: { TZ: "Asia/Tokyo" } };
    assert.equal((await cli(["exec", "-"], options)).stdout, "9\n");
  });

  function cliWithout(call, args, input) {
    const refusal = [
      "-f",
      "-o",
      "/dev/null",
      "-e",
      `trace=${call}`,
      "-e",
      `inject=${call}:error=ENOSYS`,
    ];
    return start("strace", [...refusal, process.execPath, CLI, ...args], { input }).done;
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
