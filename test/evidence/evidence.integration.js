import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { connect } from "sealrun/client";
import { CLI, cli, endLines } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { holding, startService, TOKEN } from "../support/service.js";

describe("evidence", () => {
  const scratch = useScratch();
  let held, log;
  beforeEach(() => {
    held = scratch.program("held.mjs", "await tools.hold()");
    log = scratch.write("evidence.jsonl", "");
  });
  const categories = (text = scratch.read("evidence.jsonl")) =>
    endLines(text).map(({ attestation }) => attestation.category);
  const hostFlags = () => ["host", "--root", scratch.root, "--evidence", log];
  const listen = (...flags) =>
    startService([
      ...hostFlags(),
      "--listen=ws://127.0.0.1:0",
      `--token-file=${scratch.write("token", TOKEN)}`,
      ...flags,
    ]);

  for (const protocol of ["framed", "grpc"]) {
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
      it(`holds a running cell's line after ${signal} to a ${protocol} stdio host`, async () => {
        const { tools, calls } = holding();
        const script = `echo $$ > "$0"; exec "$@"`;
        const args = ["-c", script, scratch.path("pid"), process.execPath, CLI, ...hostFlags()];
        await using host = await connect({ command: "sh", args, protocol }, { tools });
        const running = host.run(held);
        await calls(1);
        process.kill(Number(scratch.read("pid")), signal);
        const { attestation } = await running;
        assert.equal(attestation.category, "cancelled");
        assert.partialDeepStrictEqual(endLines(scratch.read("evidence.jsonl")), [{ attestation }]);
      });
    }
  }

  it("holds a running cell's line after SIGHUP to a listener", async () => {
    await using service = await listen("--drain-ms=100");
    const { tools, calls } = holding();
    await using host = await connect(service.url, { token: TOKEN, tools });
    const running = host.run(held);
    await calls(1);
    service.child.kill("SIGHUP");
    assert.equal((await running).category, "cancelled");
    assert.deepEqual(categories(), ["cancelled"]);
  });

  it("attests and records a reference that is past its connection's quota", async () => {
    const config = scratch.write("host.toml", "[host]\ncellsPerConnection = 1");
    await using service = await listen("--config", config);
    const { tools, calls, release } = holding();
    await using host = await connect(service.url, { token: TOKEN, tools });
    const running = host.run(held);
    await calls(1);
    assert.equal((await host.run(held)).attestation.category, "limit_exceeded");
    release();
    await running;
    assert.deepEqual(categories(), ["limit_exceeded", "completed"]);
  });

  it("starts on a new line after half a line that another process left", async () => {
    await using service = await listen();
    await using host = await connect(service.url, { token: TOKEN, tools: { hold() {} } });
    fs.appendFileSync(log, '{"time":"20');
    await host.run(held);
    const [torn, ...rest] = scratch.read("evidence.jsonl").split("\n");
    assert.deepEqual([torn, categories(rest.join("\n"))], ['{"time":"20', ["completed"]]);
  });

  it("stops a program that was waiting for a worker when a write failed", async () => {
    const args = [CLI, "host", "--root", scratch.root, "--evidence", "/dev/full"];
    await using host = await connect({ command: process.execPath, args, protocol: "framed" });
    await using session = host.openSession();
    // The second request is refused, and its line fails, while the first one's worker is starting.
    const results = await Promise.all([
      session.run(scratch.program("job.mjs", "1")),
      session.run("{}"),
    ]);
    assert.deepEqual(
      results.map(({ category }) => category),
      ["unavailable", "invalid_request"],
    );
  });

  it("is printed, with status 1, when `run` cannot write it", async () => {
    const reference = JSON.stringify(scratch.program("job.mjs", "1"));
    const args = ["run", "-", "--root", scratch.root, "--json", "--attestation", "/dev/full"];
    const { status, stderr } = await cli(args, { input: reference });
    assert.equal(status, 1);
    assert.match(stderr, /ENOSPC.*\n {2}\{"time".*"category":"completed"/);
  });

  describe("under sealrun mcp", () => {
    async function serve(...flags) {
      scratch.write("job.ref", JSON.stringify(scratch.program("job.mjs", "await tools.mark()")));
      const marks = scratch.write("marks", "");
      const tools = `import { appendFileSync } from "node:fs";
        export const mark = () => appendFileSync(${JSON.stringify(marks)}, "x");`;
      const config = `root = "."\n[programs.job]\ndescription = "A job"\nreference = "job.ref"`;
      const files = [
        "--config",
        scratch.write("c.toml", config),
        "--tools",
        scratch.write("t.mjs", tools),
      ];
      // A process that passes its limit on a file's size then sees what a full disk shows it.
      const args = ["-c", `trap "" XFSZ; exec "$@"`, "sh", process.execPath, CLI, "mcp"];
      const transport = new StdioClientTransport({
        command: "sh",
        args: [...args, ...files, "--evidence", log, ...flags],
        stderr: "ignore",
      });
      const client = new Client({ name: "test", version: "0" });
      await client.connect(transport);
      return {
        call: () => client.callTool({ name: "job", arguments: {} }),
        limitFiles: (bytes) =>
          execFileSync("prlimit", [`--pid=${transport.pid}`, `--fsize=${bytes}:`]),
        [Symbol.asyncDispose]: () => client.close(),
      };
    }

    it("stops programs while the disk is full, and loses no line once there is room", async () => {
      await using server = await serve();
      // There is room for the line of the run's start, and for a part of its end's.
      server.limitFiles(500);
      const first = await server.call();
      assert.ok(first.isError);
      assert.match(first.content[0].text, /evidence file cannot be written/);
      const second = await server.call();
      assert.equal(second.structuredContent.attestation.category, "unavailable");
      assert.equal(scratch.read("marks"), "x");

      server.limitFiles("unlimited");
      assert.equal((await server.call()).isError, false);
      const [started, torn, ...rest] = scratch.read("evidence.jsonl").split("\n");
      assert.equal(`${started}\n${torn}`.length, 500);
      assert.deepEqual(categories(rest.join("\n")), ["completed", "unavailable", "completed"]);
      assert.equal(scratch.read("marks"), "xx");
    });

    it("attests and records a call whose input is too large to be stored", async () => {
      await using server = await serve("--store-bytes=8");
      assert.equal((await server.call()).structuredContent.attestation.category, "limit_exceeded");
      assert.deepEqual(categories(), ["limit_exceeded"]);
    });
  });
});
