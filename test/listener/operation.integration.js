import assert from "node:assert/strict";
import { connect } from "sealrun/client";
import {
  CLI,
  isAlive,
  start,
  textsOf,
  endLines,
  jsonLines,
  templatesOf,
  until,
  workersOf,
} from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { holding, startService, TOKEN } from "../support/service.js";

describe("a listener in operation", () => {
  const scratch = useScratch();
  let held;
  before(() => {
    scratch.write("token", TOKEN);
    held = scratch.program("held.mjs", "notify('a'); text((await tools.hold()).repeat(3e6))");
  });

  for (const scheme of ["ws", "grpc"]) {
    describe(`over ${scheme}`, () => {
      const serve = (...flags) =>
        startService([
          "host",
          "--listen",
          `${scheme}://127.0.0.1:0`,
          "--root",
          scratch.root,
          "--token-file",
          scratch.path("token"),
          ...flags,
        ]);

      it("logs, counts and records each cell, with no word of its path or source", async () => {
        const evidence = scratch.write(
          `${scheme}.jsonl`,
          '{"time":"2026-01-01T00:00:00.000Z","runId":"earlier"}\n',
        );
        await using service = await serve("--evidence", evidence);
        await using host = await connect(service.url, { token: TOKEN });
        const failing = scratch.program(
          "hush-name.mjs",
          "text('hush-output'); throw new Error('hush-error')",
        );
        const references = [failing, { ...failing, path: "hush-absent.mjs" }, '{"hush-key":1}'];
        const attestations = [];
        for (const each of references) attestations.push((await host.run(each)).attestation);
        await host.runRaw("throw new Error('hush-raw')");

        const [earlier, ...lines] = endLines(scratch.read(`${scheme}.jsonl`));
        assert.deepEqual(earlier, { time: "2026-01-01T00:00:00.000Z", runId: "earlier" });
        assert.deepEqual(
          lines.map(({ attestation }) => attestation),
          attestations,
        );
        assert.deepEqual(
          lines.map(({ requestedSha256 }) => requestedSha256),
          [failing.sha256, failing.sha256, null],
        );

        const { body: metrics } = await service.get("/metrics");
        for (const line of [
          'sealrun_cells_total{mode="reference",category="runtime_error"} 1',
          'sealrun_cells_total{mode="raw",category="runtime_error"} 1',
          'sealrun_cell_duration_seconds_count{mode="reference"} 3',
          "sealrun_cells 0",
          "sealrun_sessions 0",
        ]) {
          assert.ok(metrics.split("\n").includes(line), line);
        }
        const workerCount = async () =>
          /^sealrun_workers (\d+)$/m.exec((await service.get("/metrics")).body)[1];
        await until(
          async () => Number(await workerCount()) === (workersOf(service.child.pid).length || NaN),
        );
        service.child.kill("SIGINT");
        const { status, stderr } = await service.done;
        assert.equal(status, 0);
        assert.deepEqual(
          jsonLines(stderr).map(({ category, msg }) => category ?? msg),
          [
            `codex-code-mode-host listening on ${service.url}`,
            ...attestations.map(({ category }) => category),
            "runtime_error",
            "draining",
            "stopped",
          ],
        );
        for (const text of [stderr, metrics, scratch.read(`${scheme}.jsonl`)]) {
          for (const secret of ["hush", scratch.root, TOKEN]) {
            assert.ok(!text.includes(secret), secret);
          }
        }
      });

      it("drains on SIGTERM: not ready, then no new cell, and every old one delivered", async () => {
        await using service = await serve("--evidence", scratch.write("drained.jsonl", ""));
        const { tools, calls, release } = holding();
        await using host = await connect(service.url, { token: TOKEN, tools });
        const running = host.run(held);
        await using yielded = host.openSession();
        const { cellId } = await yielded.execute(held, { yieldMs: 0 });
        await calls(2);
        service.child.kill("SIGTERM");
        await until(async () => (await service.readiness()) === 503);
        assert.equal((await service.get("/healthz")).status, 200);
        const isRefused = async () => (await yielded.run("{}")).category === "unavailable";
        await until(isRefused);
        const { attestation } = await host.run(held);
        assert.partialDeepStrictEqual(attestation, {
          category: "unavailable",
          parserInputBytes: 0,
        });
        assert.partialDeepStrictEqual(jsonLines(scratch.read("drained.jsonl")).at(-1), {
          requestedSha256: held.sha256,
          attestation,
        });
        await assert.rejects(host.runRaw("1"), { code: "host_failure", message: /shutting down/ });

        release("x");
        assert.equal(textsOf(await running)[0].length, 3e6);
        assert.equal(textsOf(await yielded.wait(cellId, { yieldMs: 20_000 }))[0].length, 3e6);
        await yielded.close();
        assert.equal((await service.done).status, 0);
      });

      it("cancels and attests a cell that outlasts the drain", async () => {
        await using service = await serve("--drain-ms", "100");
        const { tools, calls } = holding();
        await using host = await connect(service.url, { token: TOKEN, tools });
        const running = host.run(held);
        await calls(1);
        const workers = workersOf(service.child.pid);
        service.child.kill("SIGTERM");
        assert.partialDeepStrictEqual((await running).attestation, {
          category: "cancelled",
          parserInputSha256: held.sha256,
        });
        assert.equal((await service.done).status, 1);
        assert.ok(workers.length > 0 && !workers.some(isAlive));
      });
    });
  }

  it("gives a status for a result too large for gRPC, and attests a reference without it", async () => {
    const source = 'for (let i = 0; i < 65; i++) text("x".repeat(2 ** 20))';
    const access = ["--root", scratch.root, "--token-file", scratch.path("token")];
    await using service = await startService([
      "host",
      "--listen",
      "grpc://127.0.0.1:0",
      ...access,
      "--output-bytes",
      String(2 ** 27),
    ]);
    await using host = await connect(service.url, { token: TOKEN });
    await assert.rejects(host.runRaw(source), {
      code: "outcome_unknown",
      message: /OUT_OF_RANGE: Error, encoded message length too large/,
    });
    const reference = scratch.program("large.mjs", source);
    assert.partialDeepStrictEqual((await host.run(reference)).attestation, {
      category: "limit_exceeded",
      parserInputSha256: reference.sha256,
    });
  });

  for (const [state, redirection] of [
    ["is never read", "2<>fifo"],
    ["is on a full disk", "2>/dev/full"],
  ]) {
    it(`serves, and stops, though its log ${state}`, async () => {
      const script = `[ -p fifo ] || mkfifo fifo; exec "$@" ${redirection}`;
      const command = [process.execPath, CLI, "host", "--listen", "ws://127.0.0.1:0"];
      const { child, printed, done } = start("sh", ["-c", script, "sh", ...command], {
        cwd: scratch.root,
      });
      try {
        await until(() => printed.stdout.endsWith("\n"));
        await using host = await connect(printed.stdout.trim());
        await using session = host.openRawSession();
        // More than the 64 KiB that a pipe holds.
        for (let count = 0; count < 600; count++) await session.run("1");
        await session.close();
        child.kill("SIGINT");
        await until(() => child.exitCode !== null);
      } finally {
        child.kill("SIGKILL");
      }
      assert.equal((await done).status, 0);
    });
  }

  it("is not ready while its template is stopped, and is again with a new one", async () => {
    await using service = await startService(["host", "--listen", "ws://127.0.0.1:0"]);
    assert.equal(await service.readiness(), 200);
    const [template] = templatesOf(service.child.pid);
    process.kill(template, "SIGSTOP");
    assert.equal(await service.readiness(), 503);
    await until(async () => (await service.readiness()) === 200, 40_000);
    assert.ok(!isAlive(template));
  });

  it("runs no reference, and stops, once it cannot keep evidence", async () => {
    const flags = ["--root", scratch.root, "--evidence", "/dev/full"];
    const reference = scratch.program("once.mjs", "await tools.count()");
    await using service = await startService([
      "host",
      "--listen",
      "ws://127.0.0.1:0",
      "--token-file",
      scratch.path("token"),
      ...flags,
    ]);
    for (const target of [
      service.url,
      { command: process.execPath, args: [CLI, "host", ...flags], protocol: "framed" },
    ]) {
      let runs = 0;
      await using host = await connect(target, { token: TOKEN, tools: { count: () => ++runs } });
      assert.equal((await host.run(reference)).attestation.category, "unavailable");
      assert.equal(runs, 0);
    }
    assert.equal((await service.done).status, 1);
  });
});
