import assert from "node:assert/strict";
import { configFile, testServer } from "../../support/mcp.js";
import { CLI, cli, isAlive, node, start, startCli, until } from "../../support/processes.js";
import { need } from "../../support/requirements.js";
import { useScratch } from "../../support/scratch.js";

describe("--mcp", () => {
  const scratch = useScratch();
  const flagsFor = (entry) => ["--mcp", configFile(scratch, { t: entry })];
  function runArgs(source, entry) {
    const reference = scratch.write("job.ref", JSON.stringify(scratch.program("job.mjs", source)));
    return ["run", reference, "--root", scratch.root, ...flagsFor(entry)];
  }

  it("joins --tools under one allow-list, and keeps a server's stderr off stdout", async () => {
    const server = testServer(scratch, { faults: ["noisy"] });
    const module = scratch.write("tools.mjs", "export const a = () => 1, b = () => 2;");
    const source = "text(Object.keys(tools).join()); content((await tools.mcp__t__echo()).content)";
    const flags = ["--tools", module, "--allow-tool", "a", "--allow-tool", "mcp__t__echo"];
    const { status, stdout, stderr } = await cli([...runArgs(source, server.entry), ...flags]);
    assert.deepEqual([status, stdout], [0, 'a,mcp__t__echo\n{"name":"echo","input":{}}\n']);
    assert.match(stderr, /^a server's complaint\n.*"completed"/);
    assert.ok(!isAlive(await server.pid()));
  });

  it("runs nothing after a clash, an unknown name or a failed start", async () => {
    const module = scratch.write("clash.mjs", "export const mcp__t__echo = () => 1;");
    for (const { fault, flags = [], cause } of [
      { fault: "stubborn", flags: ["--tools", module], cause: /both be named mcp__t__echo/ },
      { fault: "none", flags: ["--allow-tool", "echo"], cause: /"echo" does not exist/ },
      { fault: "stillborn", cause: /"t" did not start: it exited with status 1/ },
    ]) {
      const server = testServer(scratch, { faults: [fault] });
      const result = await cli(["exec", "-", ...flagsFor(server.entry), ...flags], {
        input: "text(1)",
      });
      assert.deepEqual([result.status, result.stdout], [2, ""]);
      assert.match(result.stderr, cause);
      assert.ok(!isAlive(await server.pid()));
    }
  });

  it("does not write evidence over the file", async () => {
    const args = runArgs("", testServer(scratch).entry);
    assert.equal((await cli([...args, "--attestation", scratch.path("mcp.json")])).status, 2);
    assert.match(scratch.read("mcp.json"), /mcpServers/);
  });

  for (const signal of ["SIGINT", "SIGKILL"]) {
    it(`ends a stubborn server behind a wrapper on ${signal}`, async () => {
      const server = testServer(scratch, { faults: ["stubborn"] });
      const { command, args, env } = server.entry;
      const wrapped = { command: "sh", args: ["-c", '"$@"; exit', "sh", command, ...args], env };
      const { child, done } = startCli(runArgs("await tools.mcp__t__hang()", wrapped));
      await until(() => server.got("tools/call").length);
      child.kill(signal);
      await done;
      const pid = await server.pid();
      await until(() => !isAlive(pid));
    });
  }

  it("ends a stubborn server where /bin/sh is BusyBox", async function () {
    need(this, "busybox");
    const { entry } = testServer(scratch, { faults: ["stubborn"] });
    const script = 'mount --bind "$(command -v busybox)" /bin/sh && timeout -s KILL 20 "$@"; exit';
    const command = ["sh", "-c", script, "sh", process.execPath, CLI, "types", ...flagsFor(entry)];
    // sealrun waits for its server to end.
    const { status, stderr } = await start("unshare", ["-rmpf", "--mount-proc", ...command]).done;
    assert.equal(status, 0, stderr);
  });

  it("does not start itself from a file that lists it", async () => {
    const path = scratch.path("mcp.json");
    const t = testServer(scratch).entry;
    const self = { command: process.execPath, args: [CLI, "mcp", "--code", "--mcp", path] };
    const direct = await cli(["types", "--mcp", configFile(scratch, { t, self })]);
    assert.match(direct.stdout, /mcp__t__echo/);
    assert.match(direct.stderr, /"self" is left out/);
    // The wrapper runs only once, so a fault here cannot start processes without end.
    const script = 'mkdir "$0.once" && exec "$@" --mcp "$0"';
    const wrapped = { command: "sh", args: ["-c", script, path, process.execPath, CLI, "types"] };
    const hidden = await cli(["types", "--mcp", configFile(scratch, { wrapped })]);
    assert.equal(hidden.status, 2);
    assert.match(hidden.stderr, /starts sealrun on this file/);
  });

  it("attests a run that is interrupted while a server starts", async () => {
    const server = testServer(scratch, { faults: ["mute"] });
    const { child, done } = startCli(runArgs("text(1)", server.entry));
    const pid = await server.pid();
    child.kill("SIGINT");
    const { stdout, stderr } = await done;
    assert.deepEqual([stdout, JSON.parse(stderr).category, isAlive(pid)], ["", "cancelled", false]);
  });

  it("loads the SDK only when it is given", async () => {
    const hook = `import { registerHooks } from "node:module";
      registerHooks({ resolve(name, context, next) {
        if (name.startsWith("@modelcontextprotocol")) throw new Error("the SDK was loaded");
        return next(name, context);
      } });`;
    const args = ["--import", scratch.write("hook.mjs", hook), CLI, "exec", "-"];
    assert.equal((await node(args, { input: "text(1)" })).stdout, "1\n");
    const withFlag = await node([...args, ...flagsFor(testServer(scratch).entry)], { input: "" });
    assert.match(withFlag.stderr, /the SDK was loaded/);
  });
});
