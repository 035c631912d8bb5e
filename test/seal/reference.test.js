import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { descriptorsOf } from "../support/inspect-process.js";
import { templatesOf, textsOf, until, workersOf } from "../support/processes.js";
import { describeReferenceCases } from "../support/reference-cases.js";
import { sha256, useScratch } from "../support/scratch.js";

describe("a reference", () => {
  const scratch = useScratch();
  let runtime;
  let settled;
  const count = (pid) => Object.keys(descriptorsOf(pid)).length;
  const isSettled = () => workersOf().every((pid) => count(pid) <= 2);
  const descriptorsBesideWorkers = () =>
    [process.pid, ...templatesOf()].reduce((sum, pid) => sum + count(pid), -workersOf().length);

  before(async () => {
    runtime = createRuntime({ root: scratch.root });
    // Counted while the first cell waits, when no worker is ending.
    const look = () => until(() => isSettled() && (settled = descriptorsBesideWorkers()));
    await runtime.run(scratch.program("warm.mjs", "await tools.look()"), { tools: { look } });
  });
  after(() => runtime.close());

  async function assertNoEffect(refuse) {
    const counters = { ...runtime.counters };
    const result = await refuse();
    assert.deepEqual(runtime.counters, counters);
    // Spares come and go. Each has its socket and the root, and costs this process one socket.
    await until(() => isSettled() && descriptorsBesideWorkers() <= settled);
    return result;
  }

  describeReferenceCases(scratch, (...args) => runtime.run(...args), assertNoEffect);

  it("counts one isolate, one parse and each tool call of a run", async () => {
    await using fresh = createRuntime({ root: scratch.root, tools: { t: () => 1 } });
    await fresh.run(scratch.program("count.mjs", "await tools.t(); await tools.t();"));
    assert.deepEqual(fresh.counters, { isolatesClaimed: 1, parses: 1, toolCalls: 2 });
  });

  it("is unavailable without a root, whatever its form", async () => {
    await using rootless = createRuntime();
    assert.equal((await rootless.run("not a reference")).category, "unavailable");
  });

  it("runs any well-formed text as it stands", async () => {
    const runsExactly = fc.asyncProperty(fc.string({ unit: "binary" }), async (text) => {
      const source = `text(${JSON.stringify(text)})`;
      const result = await runtime.run(scratch.program("any.mjs", source));
      assert.deepEqual(textsOf(result), [text]);
      assert.equal(result.attestation.parserInputSha256, sha256(source));
    });
    await fc.assert(runsExactly, { seed: 1, numRuns: 100 });
  });

  it("refuses any one changed byte", async () => {
    const source = "text(1234567890); // a comment is pinned too";
    const change = [fc.nat(source.length - 1), fc.integer({ min: 1, max: 255 })];
    const refuses = fc.asyncProperty(...change, async (index, bits) => {
      const reference = scratch.program("flip.mjs", source);
      const bytes = Buffer.from(source);
      bytes[index] ^= bits;
      scratch.write("flip.mjs", bytes);
      assert.equal((await runtime.run(reference)).category, "digest_mismatch");
    });
    await fc.assert(refuses, { seed: 2, numRuns: 100 });
  });

  it("reads the same with a BOM, CRLF and another key order", async () => {
    const reordered = Object.entries(scratch.program("saved.mjs", "text(1)")).toReversed();
    const text = `\ufeff${JSON.stringify(Object.fromEntries(reordered), null, "\t")}\n`;
    assert.deepEqual(textsOf(await runtime.run(text.replaceAll("\n", "\r\n"))), ["1"]);
  });

  it("follows the host's policy and eval setting", async () => {
    const run = async (settings, reference) => {
      await using other = createRuntime({ root: scratch.root, ...settings });
      return (await other.run(reference)).category;
    };
    const shared = scratch.program("shared.mjs", 'eval("1")', 0o664);
    const portable = { ...scratch.program("portable.mjs", "1"), identity: "host-policy" };
    assert.equal(
      await run({ policy: { allowGroupWrite: true }, allowEval: true }, shared),
      "completed",
    );
    assert.equal(await run({}, portable), "completed");
    assert.equal(await run({ policy: { allowPortable: false } }, portable), "policy_refused");
    assert.equal(await run({ policy: { allowedOwners: [4242] } }, portable), "policy_refused");
  });

  it("stays beneath the directory that was opened, when another takes its name", async () => {
    const reference = { ...scratch.program("held/a.mjs", "text(1)"), path: "a.mjs" };
    await using held = createRuntime({ root: scratch.path("held") });
    fs.renameSync(scratch.path("held"), scratch.path("moved"));
    scratch.write("held/a.mjs", "text(2)");
    assert.deepEqual(textsOf(await held.run(reference)), ["1"]);
  });

  for (const [category, stop] of [
    ["cancelled", (controller) => controller.abort()],
    ["timed_out", () => {}],
    ["host_failure", () => workersOf().forEach((pid) => process.kill(pid, "SIGKILL"))],
  ]) {
    it(`attests what was parsed when it ends as ${category}`, async () => {
      const reference = scratch.program("spin.mjs", "text(1); for (;;);");
      await runtime.run(scratch.program("warm.mjs", "1"));
      const controller = new AbortController();
      const { attestation } = await runtime.run(reference, {
        signal: controller.signal,
        limits: category === "timed_out" ? { timeoutMs: 1000 } : {},
        onOutput: () => stop(controller),
      });
      assert.equal(attestation.category, category);
      assert.equal(attestation.parserInputSha256, reference.sha256);
    });
  }

  it("attests a parse exactly when one happened, however early it is cancelled", async () => {
    // The last test may have killed a worker as it started, after which a runtime rests for 1 s.
    await using fresh = createRuntime({ root: scratch.root });
    const reference = scratch.program(
      "early.mjs",
      "await new Promise((wake) => setTimeout(wake, 9e6))",
    );
    await fresh.run(scratch.program("warm.mjs", "1"));
    for (let delayMs = 0; delayMs < 40; delayMs++) {
      const { parses } = fresh.counters;
      const { attestation } = await fresh.run(reference, {
        signal: AbortSignal.timeout(delayMs % 4),
      });
      assert.equal(attestation.category, "cancelled");
      assert.equal(
        attestation.parserInputBytes,
        (fresh.counters.parses - parses) * reference.byteCount,
      );
    }
  });
});
