import assert from "node:assert/strict";
import * as fs from "node:fs";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { configFile, testServer, useWarnings } from "../../support/mcp.js";
import { cli, freePort, startCli, until } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";
import { startProtectedServer } from "./oauth-server.js";

/** It expires its token, calls ten times at once, and prints all that the server says back. */
const JOB = `const work = (input) => tools.mcp__t__work(input);
  const all = [await work({ expires: true }), ...(await Promise.all(Array.from({ length: 10 }, () => work({}))))];
  for (const fault of ["http", "rpc"]) { const result = await work({ fault }); if (result.isError) all.push(result); }
  text(all);`;

function assertNoToken(server, ...texts) {
  assert.ok(server.issued.length > 0);
  for (const token of server.issued) assert.ok(!texts.join().includes(token), texts.join("\n"));
}

describe("an MCP server that needs OAuth", () => {
  const scratch = useScratch();
  const warnings = useWarnings();

  describe("from the library", () => {
    function providerOf(server) {
      let tokens = server.issue();
      return {
        redirectUrl: "http://127.0.0.1/",
        clientMetadata: { redirect_uris: [] },
        sdkLogger: { warn() {} },
        clientInformation: () => ({ client_id: "the-client" }),
        tokens: async () => tokens,
        saveTokens: async (given) => void (tokens = given),
        saveCodeVerifier() {},
        redirectToAuthorization() {},
      };
    }

    it("renews an expired token once for many calls, and shows no token to a cell, a journal or a log", async () => {
      using server = await startProtectedServer();
      const t = {
        url: server.url,
        authProvider: providerOf(server),
        headers: { "x-api-key": "the-key" },
      };
      await using mcp = await connectMcp({ mcpServers: { t } });
      await using runtime = createRuntime({ tools: mcp.tools });
      const result = await runtime.runCode(JOB, { journal: scratch.path("journal") });
      assert.deepEqual([result.error, server.refreshes, server.calls.length], [undefined, 1, 13]);
      assert.match(result.output[0].text, /done for Bearer \[hidden\]/);
      assertNoToken(server, JSON.stringify(result), scratch.read("journal"), warnings());
      assert.equal(server.calls[0].headers["x-api-key"], "the-key");
      assert.ok(!server.headersAtIssuer.includes("x-api-key"));
    });

    it("gives up a renewal that hangs, so that the next call makes its own", async () => {
      using server = await startProtectedServer();
      const t = { url: server.url, authProvider: providerOf(server) };
      await using mcp = await connectMcp({ mcpServers: { t } });
      await using runtime = createRuntime({ tools: mcp.tools });
      server.expire();
      server.hangs = 1;
      const run = async () => (await runtime.runCode("await tools.mcp__t__work({})")).category;
      assert.deepEqual([await run(), await run()], ["host_failure", "completed"]);
    });

    it("leaves no call in doubt if the login has ended, so the run resumes after a new one", async () => {
      using server = await startProtectedServer();
      const authProvider = providerOf(server);
      await using mcp = await connectMcp({ mcpServers: { t: { url: server.url, authProvider } } });
      await using runtime = createRuntime({ tools: mcp.tools });
      server.expire();
      server.isRevoked = true;
      const journal = scratch.path("ended");
      const { category, error } = await runtime.runCode("return tools.mcp__t__work({})", {
        journal,
      });
      assert.deepEqual([category, server.calls], ["host_failure", []]);
      assert.match(error.message, /was not sent: .*not authorized/);
      assertNoToken(server, error.message, scratch.read("ended"), warnings());
      await authProvider.saveTokens(server.issue());
      assert.deepEqual(
        [(await runtime.resume(journal)).category, server.calls.length],
        ["completed", 1],
      );
    });

    it("takes headers from a function for each request, or a plain provider of tokens", async () => {
      using server = await startProtectedServer();
      let token;
      const renew = () => (token = server.issue().access_token);
      for (const credential of [
        { headers: async () => ({ Authorization: `Bearer ${token}` }) },
        { authProvider: { token: async () => token } },
      ]) {
        renew();
        await using mcp = await connectMcp({
          mcpServers: { t: { url: server.url, ...credential } },
        });
        await using runtime = createRuntime({ tools: mcp.tools });
        renew();
        const { value } = await runtime.runCode("return (await tools.mcp__t__work({})).content");
        assert.deepEqual(value, [{ type: "text", text: "done for Bearer [hidden]" }]);
      }
    });
  });

  describe("from the command line", () => {
    let env;
    beforeEach(() => (env = { ...process.env, XDG_STATE_HOME: scratch.path(crypto.randomUUID()) }));
    const filesKept = () => fs.globSync(`${env.XDG_STATE_HOME}/**/*.json`);

    /** `fetch` plays the browser. */
    async function logIn(mcp) {
      const { printed, done } = startCli(["mcp", "login", "t", "--mcp", mcp], { env });
      const address = new URL(await until(() => /^http\S+(?=\n)/.exec(printed.stdout)?.[0]));
      const stray = await fetch(
        `${address.searchParams.get("redirect_uri")}?code=other&state=guess`,
      );
      assert.equal(stray.status, 404);
      await fetch(address);
      return done;
    }

    it("logs in once, keeps the tokens private, and renews them for commands that run at once", async () => {
      using server = await startProtectedServer();
      const mcp = configFile(scratch, { t: { url: server.url } });
      const exec = (input, ...flags) => cli(["exec", "-", "--mcp", mcp, ...flags], { input, env });
      const before = await exec(JOB);
      assert.deepEqual(
        [before.status, /run "sealrun mcp login '?t'?"/.test(before.stderr)],
        [2, true],
      );
      const login = await logIn(mcp);
      assert.equal(login.status, 0, login.stderr);
      assert.deepEqual(
        filesKept().map((path) => fs.statSync(path).mode & 0o777),
        [0o600],
      );

      const ran = await exec(JOB, "--journal", scratch.path("cli"));
      assert.deepEqual([ran.status, server.refreshes], [0, 1], ran.stderr);
      server.expire();
      const together = await Promise.all(
        [1, 2, 3].map(() => exec("text(await tools.mcp__t__work({}))")),
      );
      assert.deepEqual([together.map(({ status }) => status), server.refreshes], [[0, 0, 0], 2]);

      server.expire();
      server.isRevoked = true;
      const ended = await exec(JOB);
      assert.deepEqual(
        [ended.status, /could not be renewed.*mcp login/.test(ended.stderr)],
        [2, true],
      );
      assertNoToken(server, JSON.stringify([login, ran, together, ended]), scratch.read("cli"));
    });

    it("keeps nothing if the user says no, and names the nearest server", async () => {
      using server = await startProtectedServer();
      server.isDenying = true;
      const mcp = configFile(scratch, { t: { url: server.url } });
      const { status, stderr } = await logIn(mcp);
      assert.deepEqual([status, /access_denied/.test(stderr), filesKept()], [1, true, []]);
      assert.match((await cli(["mcp", "login", "u", "--mcp", mcp])).stderr, /The nearest is t/);
    });
  });
});

describe("an optional MCP server", () => {
  const scratch = useScratch();
  const warnings = useWarnings();

  it("is left out with a warning if it is down, and any other fails the connection", async () => {
    const down = { url: `http://127.0.0.1:${await freePort()}/` };
    const t = testServer(scratch).entry;
    const gone = { command: scratch.path("missing"), optional: true };
    await using mcp = await connectMcp({
      mcpServers: { t, down: { ...down, optional: true }, gone },
    });
    assert.ok(Object.keys(mcp.tools).length > 0);
    assert.equal(warnings().match(/is left out, since it is optional/g).length, 2);
    await assert.rejects(connectMcp({ mcpServers: { t, down } }), { code: "unavailable" });
  });
});
