import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { configFile, realServer } from "../support/mcp.js";
import { usePostgres } from "../support/postgres.js";
import { CHECKOUT, start, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const SERVICE = join(CHECKOUT, "examples/service.js");

describe("examples/service.js", () => {
  const scratch = useScratch();
  const postgres = usePostgres();

  async function startInstance() {
    const { port: PGPORT, env } = postgres();
    const database = { PGHOST: "127.0.0.1", PGPORT, PGUSER: "app", PGDATABASE: "postgres" };
    const config = configFile(scratch, { files: realServer("filesystem", scratch.root) });
    const args = ["--import", join(import.meta.dirname, "tracing.js"), SERVICE, config];
    const { child, printed, done } = start(process.execPath, args, {
      env: { ...env, ...database, PORT: 0 },
    });
    await until(() => printed.stdout.endsWith("\n") || child.exitCode !== null, 60_000);
    assert.equal(child.exitCode, null, printed.stderr);
    async function ask(user, method, path, body) {
      const request = { method, headers: { "x-user": user }, body: JSON.stringify(body) };
      const response = await fetch(`http://127.0.0.1:${printed.stdout.trim()}${path}`, request);
      return Object.assign(await response.json(), response.ok ? {} : { status: response.status });
    }
    const spans = () =>
      Array.from(printed.stderr.matchAll(/^span (.*)\n/gm), ([, span]) => JSON.parse(span));
    return { ask, spans, [Symbol.asyncDispose]: () => (child.kill("SIGKILL"), done) };
  }

  it("has at most 80 lines", () => {
    assert.ok(fs.readFileSync(SERVICE, "utf8").trimEnd().split("\n").length <= 80);
  });

  it("pauses a write on one instance, and makes it on another once its user agrees", async () => {
    const [from, to] = [scratch.write("from.txt", "hello"), scratch.path("to.txt")];
    const code = `const { structuredContent: { content } } = await tools.mcp__files__read_text_file({ path: load("from") });
      store("length", content.length);
      return !(await tools.mcp__files__write_file({ path: load("to"), content })).isError`;
    await using two = await startInstance();
    {
      await using one = await startInstance();
      const { names } = await one.ask("ada", "GET", "/tools?query=write+a+file");
      assert.equal(names[0], "mcp__files__write_file");
      const { paused } = await one.ask("ada", "POST", "/runs/copy", { code, store: { from, to } });
      assert.deepEqual(paused, [
        { callId: 2, name: names[0], input: { path: to, content: "hello" } },
      ]);
    }
    const decisions = { 2: true };
    assert.deepEqual(await two.ask("bob", "GET", "/runs"), []);
    assert.equal((await two.ask("bob", "PUT", "/runs/copy", { decisions })).status, 409);
    assert.deepEqual(
      (await two.ask("ada", "GET", "/runs")).map(({ journal }) => journal),
      ["ada/copy"],
    );
    assert.equal((await two.ask("ada", "DELETE", "/runs/other", { code })).status, 404);
    const unclear = await two.ask("ada", "PUT", "/runs/copy", { decisions: { 2: "true" } });
    assert.deepEqual([unclear.paused.length, fs.existsSync(to)], [1, false]);

    const { value, store } = await two.ask("ada", "PUT", "/runs/copy", { decisions });
    assert.deepEqual([value, store.length, scratch.read("to.txt")], [true, 5, "hello"]);
    assert.equal((await two.ask("ada", "PUT", "/runs/copy", { decisions })).status, 409);
    const parentOf = (span) => two.spans().find(({ id }) => id === span.parent);
    const calls = two.spans().filter(({ name }) => name.startsWith("execute_tool"));
    assert.deepEqual(
      calls.map((call) => [call, parentOf(call), parentOf(parentOf(call))].map(({ name }) => name)),
      Array.from({ length: 2 }, () => [
        "execute_tool mcp__files__write_file",
        "sealrun run",
        "PUT",
      ]),
    );
  });
});
