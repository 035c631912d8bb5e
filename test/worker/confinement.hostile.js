import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, Socket } from "node:net";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { addon } from "../../dist/addon/addon.js";
import { encodeProfile } from "../../dist/ipc/profile.js";
import { descriptorsOf } from "../support/inspect-process.js";
import { withLandlockAbi } from "../support/landlock.js";
import {
  CHECKOUT,
  CLI,
  cli,
  isAlive,
  procNumber,
  start,
  templatesOf,
  workersOf,
} from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";

const DENIED = Object.fromEntries(
  ["write", "truncate", "create", "remove", "connect", "signal", "spawn"].map((name) => [
    name,
    "EPERM",
  ]),
);

const NODE_FLAGS = ["--no-node-snapshot", "--single-threaded", "--v8-pool-size=1"];
const PROBE = join(import.meta.dirname, "confinement-probe.cjs");

/** The start of a command line under which the kernel seems to lack a system call. */
const without = (call) =>
  `strace -f -o /dev/null -e trace=${call} -e inject=${call}:error=ENOSYS`.split(" ");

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
    const isReference = mode === "reference";
    const profile = encodeProfile({ memoryMb: 128, globals: "codex", isReference });
    const main = [join(CHECKOUT, "dist/worker/main.cjs"), "template", String(profile)];
    const [command, ...args] = [...wrapper, process.execPath, ...NODE_FLAGS, "-r", PROBE, ...main];
    const root = fs.openSync(scratch.path("root"), "r");
    const stray = fs.openSync(targets.outside, "r");
    const [requests, theirRequests] = addon().socketPair();
    const [ours, theirs] = addon().socketPair();
    const template = start(command, args, {
      // An application can pass on a descriptor of any number without meaning to.
      stdio: ["pipe", "pipe", "pipe", theirRequests, "pipe", ...Array(200).fill("ignore"), stray],
      env: { ...process.env, TARGETS: JSON.stringify(targets) },
    });
    addon().requestFork(requests, 1, profile, isReference ? [theirs, root] : [theirs]);
    for (const each of [root, stray, theirRequests, theirs]) fs.closeSync(each);
    const socket = new Socket({ fd: ours });
    const [ready] = await Promise.race([once(socket, "data"), once(socket, "end")]);
    const { pid, attempts, ...confinement } = ready
      ? JSON.parse(ready.subarray(12)).confinement
      : {};
    const descriptors = Object.keys(descriptorsOf(pid));
    socket.destroy();
    fs.closeSync(requests);
    template.child.stdio[4].resume();
    assert.equal((await template.done).stderr, "");
    assert.deepEqual([scratch.read("root/inside"), isAlive(bystander.pid)], ["kept", true]);
    assert.deepEqual(descriptors, isReference ? ["3", "4"] : ["3"]);
    return { confinement, attempts };
  }

  it("for raw cells opens no file or socket, and starts or signals no process", async () => {
    const { confinement, attempts } = await attemptsIn("raw");
    assert.equal(confinement.seccomp, true);
    assert.deepEqual(attempts, { ...DENIED, readInside: "EPERM", readOutside: "EPERM" });
  });

  it("for references can only read", async () => {
    const { confinement, attempts } = await attemptsIn("reference");
    assert.equal(confinement.seccomp, true);
    assert.partialDeepStrictEqual(attempts, { ...DENIED, readInside: "allowed" });
  });

  it("for references reads nothing outside the root", async function () {
    need(this, "landlock");
    const { confinement, attempts } = await attemptsIn("reference");
    assert.equal(confinement.landlock, true);

    assert.deepEqual(attempts, { ...DENIED, readInside: "allowed", readOutside: "EACCES" });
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

      assert.deepEqual(attempts, { ...DENIED, readInside: "allowed", readOutside: "EACCES" });
    });
  }

  it("closes what it inherited on a kernel without close_range", async function () {
    need(this, "strace");
    for (const mode of ["raw", "reference"]) {
      assert.equal((await attemptsIn(mode, without("close_range"))).confinement.seccomp, true);
    }
  });

  // Without a fork, the workers are this process's own children, and have Node's threads.
  for (const [name, noFork, listWorkers] of [
    ["a fork", "", workersOf],
    ["a whole Node", "1", templatesOf],
  ]) {
    it(`has the filter on every thread of ${name}`, async () => {
      process.env.SEALRUN_NO_FORK = noFork;
      using _restore = { [Symbol.dispose]: () => delete process.env.SEALRUN_NO_FORK };
      const others = listWorkers();
      await using runtime = createRuntime({ requireConfinement: true, limits: { workers: 1 } });
      const modesOf = (pid) =>
        fs
          .readdirSync(`/proc/${pid}/task`)
          .map((id) => procNumber(pid, `task/${id}/status`, "Seccomp"));
      // The oldest has the cell. A spare may still be starting.
      const modes = () => [...new Set(modesOf(listWorkers().find((pid) => !others.includes(pid))))];
      const { output } = await runtime.runRaw("text(await tools.modes())", { tools: { modes } });
      assert.equal(output[0]?.text, "[2]");
    });
  }

  it("still knows its time zone", async () => {
    const options = { input: "text(new Date(0).getHours())", env: { TZ: "Asia/Tokyo" } };
    assert.equal((await cli(["exec", "-"], options)).stdout, "9\n");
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
