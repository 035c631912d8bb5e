// Each case has a PID namespace and a session of its own, so a stray signal harms nothing else.
import assert from "node:assert/strict";
import { join } from "node:path";
import { CHECKOUT, CLI, jsonLines, start } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { testServer } from "./support/mcp.js";

/** It fails unless a bystander in the same process group survives. */
function inNamespace(flags, setUp, args, env) {
  const unshare = ["--map-current-user", "--pid", "--kill-child", ...flags];
  const shell = ["setsid", "sh", "-ec", `${setUp}; sleep 60 & "$@"; kill -0 $!`, "sh"];
  const options = { env, timeout: 50_000, killSignal: "SIGKILL" };
  return start("unshare", [...unshare, ...shell, process.execPath, ...args], options).done;
}

describe("with no descriptors left", () => {
  const scratch = useScratch();
  before(() => {
    scratch.write("job.mjs", "1");
    // It stands in for ssh, and runs a session's command here.
    const ssh = `#!/bin/sh\nfor last; do :; done\ncase $last in exec*) eval "$last";; esac`;
    scratch.write("bin/ssh", ssh, 0o755);
  });

  const names = "kill raw reference early framed grpc mcp foreground appServer ssh".split(" ");
  for (const name of names) {
    it(`${name}: fails with the reason, signals nobody else, and recovers`, async () => {
      const server = JSON.stringify(testServer(scratch).entry);
      const { status, stdout, stderr } = await inNamespace(
        ["--mount-proc"],
        "ulimit -n 128",
        [join(CHECKOUT, "test/support/starved.js"), name, scratch.root, server],
        { PATH: `${scratch.path("bin")}:${process.env.PATH}`, TMPDIR: scratch.root },
      );
      assert.equal(status, 0, stdout + stderr);
      const [first, ...starved] = jsonLines(stdout);
      assert.deepEqual([first, starved.pop()], ["ok", "ok"]);
      assert.notEqual(starved.length, 0);
      // The error of an attested run is only its category.
      const reason =
        name === "reference" ? /open-file limit|EMFILE|^host_failure: / : /too many open files/i;
      for (const message of starved) assert.match(message, reason);
    });
  }
});

describe("a worker whose Node cannot be run", () => {
  // Node reports the first two in an event, and throws the third.
  const faults = { ENOENT: "/absent", EACCES: "/dev/null", ENOTDIR: "/dev/null/node" };
  for (const [code, path] of Object.entries(faults)) {
    it(`fails its cell with ${code}, and signals nobody else`, async () => {
      const script = `
        const { spawnEarly, discardEarly } = await import("${CHECKOUT}/dist/runtime/spawn-worker.js");
        const { createRuntime } = await import("${CHECKOUT}/dist/index.js");
        process.execPath = "${path}";
        spawnEarly();
        discardEarly();
        await using runtime = createRuntime();
        console.log((await runtime.runRaw("1")).error);`;
      const args = ["--input-type=module", "-e", script];
      const { status, stdout, stderr } = await inNamespace(["--mount-proc"], ":", args);
      assert.equal(status, 0, stderr);
      assert.match(stdout, new RegExp(`could not start: spawn .*${code}: \\w+`));
    });
  }
});

describe("the memory watch", () => {
  const scratch = useScratch();
  const run = (source) => [CLI, "exec", "--memory-mb", "32", scratch.write("job.mjs", source)];

  it("holds where /proc belongs to an outer PID namespace", async () => {
    const hog = `const buffer = new ArrayBuffer(0, { maxByteLength: 4e8 });
      buffer.resize(4e8);
      new Uint8Array(buffer).fill(1);`;
    const { status, stderr } = await inNamespace([], ":", run(hog));
    assert.match(stderr, /memory limit/);
    assert.notEqual(status, 0);
    assert.match((await inNamespace([], ":", [CLI, "doctor"])).stdout, /^ok +memory +stopped/m);
  });

  it("lets nothing run without /proc, and doctor says so", async () => {
    // A Node with shared libraries needs that one link to find them.
    const hideProc = `mount -t tmpfs none /proc; mkdir /proc/self; ln -s "$1" /proc/self/exe`;
    const withoutProc = (args) => inNamespace(["--mount", "--keep-caps"], hideProc, args);
    const { status, stdout, stderr } = await withoutProc(run("text('ran')"));
    assert.match(stderr, /memory cannot be watched through \/proc/);
    assert.equal(stdout, "");
    assert.notEqual(status, 0);
    const doctor = await withoutProc([CLI, "doctor"]);
    assert.match(doctor.stdout, /^FAIL +watch .*\n +fix +.*mount a procfs/m);
    assert.equal(doctor.status, 1);
  });
});
