// What is particular to journals in PostgreSQL. test/runner/ has all that they share with files.
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, connect as dial } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "pg";
import { createRuntime } from "sealrun";
import { postgresJournals } from "sealrun/postgres";
import { rechain, replay } from "../support/journals.js";
import { useWarnings } from "../support/mcp.js";
import { PASSWORD, usePostgres } from "../support/postgres.js";
import { cli, jsonLines, start, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const THREE = "for (const n of [1, 2, 3]) await tools.act(n); return 'done'";
const pause = () => "pause";
const agree = () => true;

describe("journals in PostgreSQL", () => {
  const scratch = useScratch();
  // The weakest setting, which must lose no call all the same.
  const postgres = usePostgres({ synchronous_commit: "off", wal_writer_delay: "10s" });
  const warnings = useWarnings();
  let journal, effects;
  beforeEach(() => ([journal, effects] = [crypto.randomUUID(), []]));
  const act = (n) => (effects.push(n), n);

  function open(tools = { act }, poolOptions) {
    const journals = postgresJournals(postgres().pool(poolOptions));
    return Object.assign(createRuntime({ journals, tools }), { journals });
  }

  it("makes its tables once, though several stores start together", async () => {
    const stores = Array.from({ length: 8 }, () => postgresJournals(postgres().pool({ max: 1 })));
    assert.deepEqual((await Promise.all(stores.map((store) => store.listUnfinished()))).flat(), []);
  });

  it("hold the lines and hashes of a file, which replays", async () => {
    await using runtime = open();
    await runtime.runCode(THREE, { journal });
    const text = await postgres().textOf(journal);
    assert.equal(text, rechain(jsonLines(text)));
    assert.equal((await replay(scratch.write("copy", text))).result.value, "done");
    assert.deepEqual(effects, [1, 2, 3]);
  });

  it("keep names and values that hold quotes, NUL or half a pair as data", async () => {
    await using runtime = open();
    const odd = [
      "'); DROP TABLE sealrun_journals; --",
      'a"b\\',
      "a\0b",
      "a\\u0000b",
      "\ud800",
      "\ufffd",
      "%_",
      "{a,b}\n$1",
      "é😀",
    ];
    const prefix = `${journal}/`;
    for (const text of odd) {
      const code = `return [await tools.act(${JSON.stringify(text)}), await tools.act(0)]`;
      const approve = ({ input }) => input !== 0 || "pause";
      await runtime.runCode(code, { journal: prefix + text, tenant: text, approve });
    }
    const listed = await runtime.journals.listUnfinished({ prefix });
    const paused = [{ callId: 2, name: "act", input: 0 }];
    assert.deepEqual(
      listed,
      odd.map((text) => ({ journal: prefix + text, tenant: text, paused, inDoubt: [] })),
    );
    assert.equal((await runtime.journals.listUnfinished({ prefix: `${prefix}%` })).length, 1);
    for (const text of odd) {
      assert.deepEqual((await runtime.resume(prefix + text, { approve: agree })).value, [text, 0]);
    }
    assert.deepEqual(await runtime.journals.listUnfinished({ prefix }), []);
    for (const name of ["", "x".repeat(1025)]) {
      await assert.rejects(runtime.runCode("1", { journal: name }), /must have 1 to 1024 bytes/);
    }
  });

  it("resume a run that is longer than a statement or a page", async () => {
    const large = (n) => String(n).padEnd(3 * 2 ** 20, "x");
    await using runtime = open({ act, large });
    const code = `const all = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map((n) => tools.large(n)));
      for (let n = 0; n < 600; n++) await tools.act(n);
      await tools.act("last"); return all.map((text) => text[0] + text.length).join()`;
    const approve = ({ input }) => input !== "last" || "pause";
    await runtime.runCode(code, { journal, approve, limits: { memoryMb: 512 } });
    const { value } = await runtime.resume(journal, { approve: agree });
    assert.equal(value, [1, 2, 3, 4, 5, 6, 7, 8].map((n) => `${n}${3 * 2 ** 20}`).join());
    assert.equal(effects.length, 601);
  });

  it("are removed once they are finished, and before that only by force", async () => {
    await using runtime = open({ act, remove: () => journals.remove(journal, { force: true }) });
    const { journals } = runtime;
    await runtime.runCode("await tools.act(1); return tools.remove()", { journal, approve: pause });
    await assert.rejects(journals.remove(journal), { code: "invalid_request" });
    assert.match((await runtime.resume(journal, { approve: agree })).error.message, /is in use/);
    assert.deepEqual(
      [await journals.remove(journal), await journals.remove(journal)],
      [true, false],
    );
    await runtime.runCode(THREE, { journal, approve: pause });
    assert.equal(await journals.remove(journal, { force: true }), true);
    const orphans =
      "SELECT FROM sealrun_journal_lines WHERE journal NOT IN (SELECT id FROM sealrun_journals)";
    assert.deepEqual(await postgres().query(orphans), []);
  });

  it("are not finished if their run failed with a call in doubt", async () => {
    await using runtime = open({ act: () => new Promise(() => {}), fail: () => assert.fail() });
    await runtime.runCode("await Promise.all([tools.act(1), tools.fail()])", { journal });
    const [{ inDoubt }] = await runtime.journals.listUnfinished({ prefix: journal });
    assert.deepEqual(inDoubt, [{ callId: 1, name: "act", input: 1 }]);
    await assert.rejects(runtime.journals.remove(journal), { code: "invalid_request" });
  });

  it("serve 100 runs at once from one connection, in shared commits", async () => {
    const pool = postgres().pool({ max: 1 });
    let statements = 0;
    pool.on("acquire", () => statements++);
    const allThere = Promise.withResolvers();
    const meet = () => (effects.push(0) === 100 && allThere.resolve(), allThere.promise);
    await using runtime = createRuntime({ journals: postgresJournals(pool), tools: { meet, act } });
    const code = "await tools.meet(); for (let n = 1; n <= 20; n++) await tools.act(n)";
    const runs = Array.from({ length: 100 }, (_, n) =>
      runtime.runCode(code, { journal: `${journal}/${n}` }),
    );
    for (const { error } of await Promise.all(runs)) assert.equal(error, undefined);
    assert.ok(statements < effects.length / 2, `${statements} statements`);
  });

  it("refuse what is not a pool, and a database that cannot hold every character", async () => {
    assert.throws(() => postgresJournals(new Client()), /takes a Pool/);
    assert.throws(() => createRuntime({ journals: postgres().pool() }), /postgresJournals\(pool\)/);
    await postgres().query("CREATE DATABASE old ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    await using runtime = open({ act }, { database: "old" });
    await assert.rejects(runtime.runCode(THREE, { journal }), /LATIN1, and journals need UTF8/);
  });

  describe("whose database fails", () => {
    it("call no tool while it is down, and say so", async () => {
      await using runtime = open();
      await runtime.runCode(THREE, { journal, approve: pause });
      await postgres().stop();
      const down = {
        code: "unavailable",
        message: /the database of journals failed: .*(ECONN|terminat)/i,
      };
      try {
        await assert.rejects(runtime.runCode(THREE, { journal: "new" }), down);
        await assert.rejects(runtime.resume(journal, { approve: agree }), down);
        assert.deepEqual(effects, []);
      } finally {
        await postgres().restart();
      }
      assert.equal((await runtime.resume(journal, { approve: agree })).value, "done");
    });

    it("go on after it crashes and restarts in mid-call", async () => {
      let restarting;
      await using runtime = open({
        async act(n) {
          if (n === 2) {
            await postgres().stop();
            restarting = sleep(300).then(() => postgres().restart());
          }
          return act(n);
        },
      });
      const { value, error } = await runtime.runCode(THREE, { journal });
      await restarting;
      assert.deepEqual([value, error, effects], ["done", undefined, [1, 2, 3]]);
      assert.equal(
        (await replay(scratch.write("copy", await postgres().textOf(journal)))).result.value,
        "done",
      );
    });

    it("stop a run if it stays down, and leave the open call in doubt", async () => {
      await using runtime = open({
        act: async (n) => (n === 2 && (await postgres().stop()), act(n)),
      });
      const { category, error } = await runtime.runCode(THREE, { journal });
      await postgres().restart();
      assert.deepEqual([category, effects], ["host_failure", [1, 2]]);
      assert.match(error.message, /could not be written \(the database of journals failed\)/);
      assert.match(warnings(), /could not be written \(the database of journals failed: .*ECONN/);
      assert.deepEqual(await runtime.journals.listUnfinished({ prefix: journal }), [
        { journal, tenant: undefined, paused: [], inDoubt: [{ callId: 2, name: "act", input: 2 }] },
      ]);
      await assert.rejects(runtime.resume(journal), { message: /call 2: act$/ });
      await runtime.resume(journal, { onDoubt: () => ({ result: 2 }) });
      assert.deepEqual(effects, [1, 2, 3]);
    });

    it("never send a statement that ran out of time while it waited for a connection", async () => {
      const pool = postgres().pool({ max: 1 });
      await using runtime = createRuntime({ journals: postgresJournals(pool), tools: { act } });
      await runtime.runCode(THREE, { journal: `${journal}-paused`, approve: pause });
      const taken = await pool.connect();
      const signal = AbortSignal.timeout(50);
      await assert.rejects(runtime.resume(`${journal}-paused`, { approve: agree, signal }), {
        name: "TimeoutError",
      });
      await assert.rejects(runtime.runCode(THREE, { journal }), { code: "unavailable" });
      taken.release();
      assert.equal((await runtime.runCode(THREE, { journal })).value, "done");
    });

    it("write a line once, though the answer to its commit is lost", async () => {
      let losses = 0;
      await using proxy = createServer((client) => {
        const server = dial(postgres().port, "127.0.0.1");
        let isDoomed = false;
        client.on(
          "data",
          (bytes) => (isDoomed = bytes.includes('"type":"call"') && losses++ % 2 === 0),
        );
        server.on("data", (bytes) => (isDoomed ? client.destroy() : client.write(bytes)));
        client
          .on("error", () => {})
          .on("close", () => server.end())
          .pipe(server)
          .on("error", () => {});
      }).listen(0, "127.0.0.1");
      await once(proxy, "listening");
      await using runtime = open({ act }, { port: proxy.address().port, idleTimeoutMillis: 100 });
      assert.equal((await runtime.runCode(THREE, { journal })).value, "done");
      assert.deepEqual([effects, losses], [[1, 2, 3], 6]);
      const text = await postgres().textOf(journal);
      assert.equal(text, rechain(jsonLines(text)));
    });
  });

  for (const [where, before, answer, after] of [
    ["tool", [1, 2], { result: 2 }, [3]],
    ["approve", [1], "again", [2, 3]],
  ]) {
    it(`fence a writer that was frozen in its ${where}, once another has taken over`, async () => {
      const script = join(import.meta.dirname, "postgres-writer.js");
      const writer = start(process.execPath, [script, postgres().url, journal, where], {
        env: postgres().env,
      });
      try {
        await until(() => writer.printed.stdout.includes("frozen"));
        await using runtime = open();
        const { category } = await runtime.resume(journal, {
          approve: agree,
          onDoubt: () => answer,
        });
        assert.deepEqual([category, effects], ["completed", after]);
      } finally {
        writer.child.kill("SIGCONT");
      }
      const whole = await postgres().textOf(journal);
      const events = jsonLines((await writer.done).stdout);
      assert.deepEqual(
        events.flatMap(({ effect }) => effect ?? []),
        before,
      );
      assert.match(events.at(-1).ending, /^host_failure: .*another run has taken it over/);
      assert.equal(await postgres().textOf(journal), whole);
    });
  }

  describe("on the command line", () => {
    const sealrun = (...args) =>
      cli([...args, "--journals", postgres().url], { env: postgres().env, cwd: scratch.root });

    it("are written, shown, replayed, resumed and checked against a receipt", async () => {
      const { privateKey, publicKey } = generateKeyPairSync("ed25519");
      scratch.write("key", privateKey.export({ type: "pkcs8", format: "pem" }), 0o600);
      scratch.write("key.pub", publicKey.export({ type: "spki", format: "pem" }));
      scratch.write(
        "job.ref",
        JSON.stringify(scratch.program("job.mjs", "text(await tools.act(1))")),
      );
      scratch.write(
        "tools.mjs",
        'export const act = () => new Promise(() => process.kill(process.pid, "SIGINT"));',
      );
      const flags = [
        "--root",
        ".",
        "--tools",
        "tools.mjs",
        "--signing-key",
        "key",
        "--receipt",
        "receipt",
      ];
      assert.equal((await sealrun("run", "job.ref", ...flags, "--journal", journal)).status, 1);
      const receipt = scratch.read("receipt");
      const retry = await sealrun("run", "job.ref", ...flags, "--journal", journal);
      assert.deepEqual([retry.status, scratch.read("receipt")], [2, receipt]);
      assert.match((await sealrun("show", journal)).stdout, /Call 1, to act, has no result/);
      assert.equal((await sealrun("resume", journal, ...flags)).status, 4);
      assert.equal((await sealrun("resume", journal, ...flags, "--result", "1=7")).stdout, "7\n");
      assert.equal((await sealrun("replay", journal, "--root", ".")).stdout, "7\n");
      const checked = await sealrun(
        "verify-receipt",
        "receipt",
        "--key",
        "key.pub",
        "--journal",
        journal,
      );
      assert.equal(checked.status, 0, checked.stderr);
    });

    it("take no password in the URL, and never print one", async () => {
      const url = postgres().url;
      for (const given of [
        url.replace("app@", `app:${PASSWORD}@`),
        `${url}?password=${PASSWORD}`,
      ]) {
        const { status, stderr } = await cli(["show", journal, "--journals", given]);
        assert.deepEqual([status, stderr.includes(PASSWORD)], [2, false]);
        assert.match(stderr, /set PGPASSWORD/);
      }
      const env = { ...process.env, PGPASSWORD: "wrong" };
      const { status, stderr } = await cli(["exec", "-", "--journal", journal, "--journals", url], {
        env,
        input: "1",
      });
      assert.equal(status, 3);
      assert.match(stderr, /the database of journals failed: password authentication failed/);
    });
  });
});
