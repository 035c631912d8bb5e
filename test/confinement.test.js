import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { CHECKOUT, CLI, cli, isAlive, procNumber, start, workersOf } from "./support/processes.js";
import { useScratch } from "./support/scratch.js";

const DENIED = Object.fromEntries(
  ["write", "truncate", "create", "remove", "connect", "signal", "spawn"].map((name) => [
    name,
    "EPERM",
  ]),
);

describe("a confined worker", () => {
  const scratch = useScratch();

  async function attemptsIn(mode) {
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
    const args = ["--no-node-snapshot", "--import", probe, join(CHECKOUT, "dist/worker/main.js")];
    const worker = start(process.execPath, [...args, mode, JSON.stringify(targets)], {
      stdio: ["pipe", "pipe", "pipe", "pipe", root],
      input: null,
    });
    fs.closeSync(root);
    const [ready] = await once(worker.child.stdio[3], "data");
    worker.child.kill("SIGUSR2");
    const { stdout, stderr } = await worker.done;
    assert.equal(stderr, "");
    assert.deepEqual([scratch.read("root/inside"), isAlive(bystander.pid)], ["kept", true]);
    return { ...JSON.parse(ready.subarray(16)), attempts: JSON.parse(stdout) };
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

  it("for references can only read, and only beneath the root if it claims Landlock", async () => {
    const { confinement, attempts } = await attemptsIn("reference");
    const outside = confinement.landlock ? "EACCES" : "allowed";
    const reads = {
      readInside: "allowed",
      readOutside: outside,
      readOutsideOnAnotherThread: outside,
    };
    assert.deepEqual(attempts, { ...DENIED, ...reads });
  });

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

  it("runs nothing if confinement is required and the kernel refuses it", async function () {
    if (!fs.existsSync("/usr/bin/strace")) this.skip();
    const withoutSeccomp = [
      "-f",
      "-o",
      "/dev/null",
      "-e",
      "trace=seccomp",
      "-e",
      "inject=seccomp:error=ENOSYS",
    ];
    const command = [process.execPath, CLI, "exec", "-", "--require-confinement"];
    const { status, stdout, stderr } = await start("strace", [...withoutSeccomp, ...command], {
      input: "text(1)",
    }).done;
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, /confinement is required, and seccomp is not in force/);
  });
});
