// What `sealrun mcp --code` asks the official SDK's client, in both revisions of the protocol.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { replay } from "../../support/journals.js";
import { ANNOTATED_TOOLS, configFile, testServer } from "../../support/mcp.js";
import { CLI, cli, until } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";

const YES = { action: "accept", content: {} };
const ALWAYS = { action: "accept", content: { always: true } };
const [NO, DISMISSED] = [{ action: "decline" }, { action: "cancel" }];
const tryEach = (...names) =>
  `return (await Promise.allSettled([${names.map((name, n) => `tools.mcp__t__${name}({ n: ${n} })`)}])).map(({ status }) => status[0]).join("")`;

for (const [revision, mode] of [
  ["2025-11-25", "legacy"],
  ["2026-07-28", { pin: "2026-07-28" }],
]) {
  describe(`consent to the calls of run_code, in ${revision}`, () => {
    const scratch = useScratch();

    /** Without `answers`, the client cannot ask. */
    async function serve(answers, ...flags) {
      const server = testServer(scratch, { tools: ANNOTATED_TOOLS });
      const capabilities = answers ? { elicitation: {} } : {};
      const client = new Client(
        { name: "test", version: "0" },
        { capabilities, versionNegotiation: { mode } },
      );
      const questions = [];
      if (answers) {
        client.setRequestHandler("elicitation/create", async ({ params }) => {
          questions.push(params.message);
          const answer = answers.shift();
          return typeof answer === "function" ? answer() : answer;
        });
      }
      const args = [
        CLI,
        "mcp",
        "--code",
        "--mcp",
        configFile(scratch, { t: server.entry }),
        ...flags,
      ];
      await client.connect(new StdioClientTransport({ command: process.execPath, args }));
      return {
        client,
        questions,
        made: () =>
          server.got("tools/call").map(({ params }) => `${params.name} ${params.arguments.n}`),
        async run(code, options) {
          const { content } = await client.callTool(
            { name: "run_code", arguments: { code } },
            options,
          );
          return JSON.parse(content.at(-1).text);
        },
        [Symbol.asyncDispose]: () => client.close(),
      };
    }

    it("asks about each call that is not read-only, and makes only those that get a yes", async () => {
      await using server = await serve([YES, NO, YES, NO]);
      const { value } = await server.run(
        tryEach("reads", "deletes", "deletes", "silent", "confused"),
      );
      assert.deepEqual([value, server.made()], ["ffrfr", ["reads 0", "deletes 1", "silent 3"]]);
      assert.equal(
        server.questions[0],
        'Let the code call mcp__t__deletes, which may destroy data, with this input? {"n":1}',
      );
    });

    it("lets one answer cover a tool for the rest of its run, and for no other tool or run", async () => {
      await using server = await serve([ALWAYS, NO, NO]);
      assert.equal((await server.run(tryEach("posts", "posts", "adds", "posts"))).value, "ffrf");
      assert.equal((await server.run(tryEach("posts"))).value, "r");
      assert.equal(server.questions.length, 3);
    });

    it("takes a dismissed question for a no, and asks no more in that run", async () => {
      await using server = await serve([DISMISSED]);
      const { value } = await server.run(tryEach("posts", "adds", "reads"));
      assert.deepEqual([value, server.made(), server.questions.length], ["rrf", ["reads 2"], 1]);
    });

    it("makes no call while there is no answer, nor after the client gives up", async () => {
      const late = Promise.withResolvers();
      await using server = await serve([() => late.promise]);
      const controller = new AbortController();
      const running = server.run(tryEach("posts"), { signal: controller.signal });
      await until(() => server.questions.length > 0);
      controller.abort();
      late.resolve(YES);
      await assert.rejects(running);
      assert.equal((await server.run(tryEach("reads"))).value, "f");
      assert.deepEqual(server.made(), ["reads 0"]);
    });

    it("does not count the person's time towards the limit, which still holds", async () => {
      await using server = await serve([() => sleep(2500, YES)], "--timeout-ms", "2000");
      const { error, calls } = await server.run("await tools.mcp__t__posts({ n: 0 }); for (;;);");
      assert.deepEqual([error.name, calls], ["TimeoutError", { mcp__t__posts: { returned: 1 } }]);
    });

    for (const isJournaled of [false, true]) {
      it(`holds the code's timers while the person thinks, ${isJournaled ? "with" : "without"} a journal`, async () => {
        const directory = scratch.path(`journals-${revision}`);
        const flags = isJournaled ? ["--journal-dir", directory] : [];
        await using server = await serve([() => sleep(900, YES)], ...flags);
        const { value } = await server.run(`
          const late = new Promise((resolve) => setTimeout(resolve, 600, "late"));
          const first = await Promise.race([tools.mcp__t__posts({ n: 0 }).then(() => "posted"), late]);
          const soon = new Promise((resolve) => setTimeout(resolve, 10, "soon"));
          return [first, await Promise.race([late, soon]), await late]`);
        assert.deepEqual(value, ["posted", "soon", "late"]);
        if (!isJournaled) return;
        const { result } = await replay(join(directory, readdirSync(directory)[0]));
        assert.deepEqual(result.value, value);
      });
    }

    it("stops code that computes while a question is open", async () => {
      await using server = await serve([() => sleep(3000, YES)], "--timeout-ms", "500");
      const spin = "await tools.mcp__t__reads({ n: 1 }); for (;;);";
      const { error } = await server.run(`tools.mcp__t__posts({ n: 0 }); ${spin}`);
      assert.deepEqual([error.name, server.made()], ["TimeoutError", ["reads 1"]]);
    });

    it("shows an input whole or declines it, lets a no stand, and tells the model of both", async () => {
      await using server = await serve([YES, { ...NO, content: { always: true } }]);
      const inputs = "[9000, 40_000, 1, 2].map((length) => ({ n: 0, text: 'x'.repeat(length) }))";
      const { callsDeclined, advice } = await server.run(
        `for (const input of ${inputs}) await tools.mcp__t__posts(input).catch(() => {})`,
      );
      assert.ok(server.questions[0].includes("x".repeat(9000)));
      assert.deepEqual([server.questions.length, callsDeclined], [2, { mcp__t__posts: 3 }]);
      assert.match(advice, /can be shown only 32000 characters/);
    });

    it("asks nothing about a tool that the operator named", async () => {
      await using trusting = await serve([NO], "--trust-tool", "mcp__t__deletes");
      assert.equal((await trusting.run(tryEach("deletes", "posts"))).value, "fr");
      await using allowing = await serve([], "--allow-tool", "mcp__t__deletes");
      assert.equal((await allowing.run(tryEach("deletes"))).value, "f");
      assert.match((await allowing.run(tryEach("posts"))).error.message, /is not a function/);
    });

    it("refuses only the destructive tools, to a client that cannot ask", async () => {
      await using server = await serve(undefined);
      const { value, advice } = await server.run(tryEach("deletes", "confused", "posts", "silent"));
      assert.deepEqual([value, server.made()], ["rrff", ["posts 2", "silent 3"]]);
      assert.match(advice, /--trust-tool mcp__t__deletes.*--trust-tool mcp__t__confused/);
    });

    it("starts without an optional server whose tools it was told to trust or pin", async () => {
      const down = configFile(scratch, { down: { command: "false", optional: true } });
      const named = ["trust", "pin", "allow"].flatMap((kind) => [`--${kind}-tool`, "mcp__down__a"]);
      const serveWith = (...flags) =>
        cli(["mcp", "--code", "--mcp", down, ...flags], { input: "" });
      assert.equal((await serveWith(...named)).status, 0);
      assert.equal((await serveWith("--trust-tool", "mcp__downs__a")).status, 2);
    });

    if (mode === "legacy") return;
    it("runs nothing for an answer to a question that it did not ask", async () => {
      await using server = await serve([]);
      const call = { name: "run_code", arguments: { code: tryEach("reads", "posts") } };
      const forged = { ...call, requestState: "guess", inputResponses: { consent: YES } };
      const { isError, content } = await server.client.callTool(forged);
      assert.deepEqual([isError, server.made()], [true, []]);
      assert.match(content[0].text, /no code was run again/);
    });
  });
}
