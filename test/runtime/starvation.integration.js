// Each case has a PID namespace and a session of its own, so a stray signal harms nothing else.
import assert from "node:assert/strict";
import { join } from "node:path";
import { testServer } from "../support/mcp.js";
import { inNamespace } from "../support/namespace.js";
import { CHECKOUT, CLI, jsonLines } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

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

describe("under a limit", () => {
  async function limited(name, setUp = ":") {
    const args = [join(CHECKOUT, "test/support/limited.js"), name];
    const { status, stdout, stderr } = await inNamespace(
      ["--mount-proc"],
      setUp,
      args,
      {},
      { isRootless: true },
    );
    assert.equal(status, 0, stdout + stderr);
    return jsonLines(stdout);
  }

  it("on processes, runs wait for room", async () => {
    assert.deepEqual(await limited("fewProcesses"), [{ completed: 40 }]);
  });

  it("on processes, spares of another kind give up their room", async () => {
    assert.deepEqual(await limited("spares"), ["completed"]);
  });

  it("on descriptors, runs wait for room", async () => {
    assert.deepEqual(await limited("many", "ulimit -n 48"), [{ completed: 100 }]);
  });

  for (const [name, cause] of [
    ["noProcesses", /could not start: resource temporarily unavailable.*limit on processes/i],
    ["noDescriptors", /could not start: too many open files/i],
    ["nested", /could not start: resource temporarily unavailable/i],
  ]) {
    it(`${name}: a run with nothing to wait for is refused with the cause, until there is room`, async () => {
      const [refusal, later] = await limited(name);
      assert.equal(refusal.category, "host_failure");
      assert.match(refusal.error, cause);
      assert.equal(later, "completed");
    });
  }
});

describe("a worker whose Node cannot be run", () => {
  // Node reports the first two in an event, and throws the third.
  const faults = { ENOENT: "/absent", EACCES: "/dev/null", ENOTDIR: "/dev/null/node" };
  for (const [code, path] of Object.entries(faults)) {
    it(`fails its cell with ${code}, and signals nobody else`, async () => {
      const script = `
        const { spawnEarly } = await import("${CHECKOUT}/dist/runtime/workers/template.js");
        const { createRuntime } = await import("${CHECKOUT}/dist/index.js");
        process.execPath = "${path}";
        spawnEarly();
        await using runtime = createRuntime();
        console.log((await runtime.runRaw("1")).error);`;
      const args = ["--input-type=module", "-e", script];
      const { status, stdout, stderr } = await inNamespace(["--mount-proc"], ":", args);
      assert.equal(status, 0, stderr);
      assert.match(stdout, new RegExp(`could not start: spawn .*${code}: \\w+`));
    });
  }
});

describe("the limit on memory", () => {
  const scratch = useScratch();
  const run = (source) => [CLI, "exec", "--memory-mb", "32", scratch.write("job.mjs", source)];

  it("holds where /proc belongs to an outer PID namespace", async () => {
    const hog = `const buffer = new ArrayBuffer(0, { maxByteLength: 4e8 });
      buffer.resize(4e8);
      new Uint8Array(buffer).fill(1);`;
    const { status, stderr } = await inNamespace([], ":", run(hog));
    assert.match(stderr, /resize: Out of memory/);
    assert.notEqual(status, 0);
    assert.match((await inNamespace([], ":", [CLI, "doctor"])).stdout, /^ok +memory +stopped/m);
  });

  it("lets nothing run without /proc, and doctor says so", async () => {
    // A Node with shared libraries needs that one link to find them.
    const hideProc = `mount -t tmpfs none /proc; mkdir /proc/self; ln -s "$1" /proc/self/exe`;
    const withoutProc = (args) => inNamespace(["--mount", "--keep-caps"], hideProc, args);
    const { status, stdout, stderr } = await withoutProc(run("text('ran')"));
    assert.match(stderr, /could not start: .*\/proc/);
    assert.equal(stdout, "");
    assert.notEqual(status, 0);
    const doctor = await withoutProc([CLI, "doctor"]);
    assert.match(doctor.stdout, /^FAIL +\w+ .*\n +fix +.*\/proc must be mounted/m);
    assert.equal(doctor.status, 1);
  });
});
