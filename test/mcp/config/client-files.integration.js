import assert from "node:assert/strict";
import { sep } from "node:path";
import { connectMcp } from "sealrun/mcp";
import { stringify } from "smol-toml";
import {
  ANNOTATED_TOOLS,
  callOf,
  TEST_SERVER,
  testServer,
  useWarnings,
} from "../../support/mcp.js";
import { useScratch } from "../../support/scratch.js";

describe("another client's file of MCP servers", () => {
  const scratch = useScratch();
  const warnings = useWarnings();
  const command = process.execPath;
  const launchOf = async (mcp) => JSON.parse((await callOf(mcp, "where")).content[0].text);
  const refuses = (path, cause) =>
    assert.rejects(connectMcp(path), (error) => {
      assert.equal(error.code, "invalid_settings");
      assert.match(error.message, cause);
      assert.doesNotMatch(error.message, /s3cret/);
      return true;
    });

  describe("VS Code's", () => {
    const fileOf = (t, rest) =>
      scratch.write("app/.vscode/mcp.json", JSON.stringify({ servers: { t }, ...rest }));

    it("is read with its comments, variables and envFile, and runs in the workspace", async () => {
      scratch.write("app/.env", '\uFEFFA="from file"\r\nPORT=1\r\n');
      const t = {
        type: "stdio",
        command,
        args: [TEST_SERVER, "${workspaceFolder}${/}data", "${workspaceFolderBasename}"],
        env: { PORT: 80, HOME: null },
        envFile: "${workspaceFolder}/.env",
        dev: { watch: "*.js" },
        sandboxEnabled: false,
      };
      const text = `\uFEFF{ // mine\r\n"inputs": [], /* x */ "servers": {"t": ${JSON.stringify(t)},},}`;
      await using mcp = await connectMcp(scratch.write("app/.vscode/mcp.json", text));
      const { cwd, args, env } = await launchOf(mcp);
      assert.deepEqual([cwd, ...args], [scratch.path("app"), `${cwd}${sep}data`, "app"]);
      assert.deepEqual([env.A, env.PORT, env.HOME], ["from file", "80", undefined]);
      assert.equal(warnings(), "");
    });

    it("names what sealrun cannot honour", async () => {
      await refuses(fileOf({ command, sandboxEnabled: true }), /"sandboxEnabled": sealrun cannot/);
      await refuses(fileOf({ command, sandbox: {} }), /"sandbox": sealrun cannot/);
      await refuses(fileOf({ command, env: { A: "${input:key}" } }), /input:key.*cannot ask/);
      await refuses(fileOf({ command, envFile: "absent" }), /ENOENT.*absent/);
      await refuses(fileOf({ url: "http://mcp.invalid/", oauth: {} }), /"oauth"/);
      await connectMcp(fileOf({ disabled: true }, { sandbox: {} }));
      await connectMcp(fileOf({}, { mcpServers: {} }));
      assert.match(warnings(), /"sandbox" is not applied.*\n.*"servers" is not read/);
    });
  });

  describe("Codex's", () => {
    const FULL_ACCESS = { approval_policy: "never", sandbox_mode: "danger-full-access" };
    const fileOf = (t, rest = FULL_ACCESS) =>
      scratch.write("config.toml", stringify({ model: "m", ...rest, mcp_servers: { t } }));
    async function toolsWith(settings, rest, { tools = ["a-1", "b", "c"], ...options } = {}) {
      const { entry } = testServer(scratch, { tools });
      await using mcp = await connectMcp(fileOf({ ...entry, ...settings }, rest), options);
      return Object.keys(mcp.tools).map((name) => name.slice("mcp__t__".length));
    }

    it("passes on the variables that it names, and expands none", async () => {
      process.env.SEALRUN_TEST_PASSED = "yes";
      const env_vars = ["SEALRUN_TEST_PASSED", { name: "SEALRUN_UNSET" }];
      const path = fileOf({ command, args: [TEST_SERVER, "${HOME}"], env_vars, required: true });
      await using mcp = await connectMcp(path).finally(
        () => delete process.env.SEALRUN_TEST_PASSED,
      );
      const { args, env } = await launchOf(mcp);
      assert.deepEqual([args, env.SEALRUN_TEST_PASSED], [["${HOME}"], "yes"]);
    });

    it("restricts the tools as it says", async () => {
      assert.deepEqual(await toolsWith({ enabled: false }), []);
      assert.deepEqual(await toolsWith({ enabled_tools: [] }), []);
      const lists = { enabled_tools: ["a-1", "b"], disabled_tools: ["b", "z"] };
      assert.deepEqual(await toolsWith(lists), ["a_1"]);
      assert.match(warnings(), /"disabled_tools" names "z"/);
      assert.deepEqual(await toolsWith({ disabled_tools: ["mcp__t__a_1"] }), ["b", "c"]);
      await assert.rejects(
        toolsWith({}, { disabled_tools: ["b"] }),
        /not applied at the top level/,
      );
    });

    it("leaves out a tool that a person must approve, and names what is not applied", async () => {
      const tools = {
        b: { approval_mode: "approve", output_token_limit: 9 },
        c: { approval_mode: "writes" },
      };
      const settings = { default_tools_approval_mode: "prompt", tools };
      assert.deepEqual(await toolsWith(settings, { approval_policy: "on-request" }), ["b"]);
      for (const warning of [
        /"a-1" is left out, since "default_tools_approval_mode" is "prompt"/,
        /"c" is left out, since "tools.c.approval_mode" is "writes"/,
        /"tools.b.output_token_limit" is not applied/,
      ]) {
        assert.match(warnings(), warning);
      }
    });

    it("leaves out a tool that Codex would ask about for its annotations", async () => {
      const tools = ANNOTATED_TOOLS;
      const all = tools.map(({ name }) => name);
      assert.deepEqual(await toolsWith({}, {}, { tools }), ["reads", "adds"]);
      assert.match(warnings(), /"deletes", .* left out.*approval_mode" to "approve"/);
      assert.deepEqual(await toolsWith({}, { approval_policy: "never" }, { tools }), [
        "reads",
        "adds",
      ]);
      assert.deepEqual(await toolsWith({}, FULL_ACCESS, { tools }), all);
      assert.deepEqual(await toolsWith({}, {}, { tools, approve: () => false }), all);
      const withMode = (mode) => toolsWith({ default_tools_approval_mode: mode }, {}, { tools });
      assert.deepEqual(await withMode("approve"), all);
      assert.deepEqual(await withMode("writes"), ["reads", "confused"]);
    });

    it("takes full access from the selected profile first", async () => {
      const profiles = {
        safe: { sandbox_mode: "read-only" },
        full: FULL_ACCESS,
        other: { model: "n" },
      };
      const toolsUnder = (profile, rest) =>
        toolsWith({}, { ...rest, profile, profiles }, { tools: ["b"] });
      assert.deepEqual(await toolsUnder("safe", FULL_ACCESS), []);
      assert.deepEqual(await toolsUnder("elsewhere", FULL_ACCESS), []);
      assert.deepEqual(await toolsUnder("other", FULL_ACCESS), ["b"]);
      assert.deepEqual(await toolsUnder("full"), ["b"]);
    });

    it("makes one call at a time, unless it or the tool says otherwise", async () => {
      for (const [supports_parallel_tool_calls, readOnlyHint, total] of [
        [false, true, 5],
        [undefined, false, 5],
        [undefined, true, 1],
        [true, false, 1],
      ]) {
        const tools = [
          { name: "increment", inputSchema: { type: "object" }, annotations: { readOnlyHint } },
        ];
        const { entry } = testServer(scratch, { tools });
        await using mcp = await connectMcp(fileOf({ ...entry, supports_parallel_tool_calls }));
        const results = await Promise.all([1, 2, 3, 4, 5].map(() => callOf(mcp, "increment")));
        assert.equal(results.at(-1).content[0].text, String(total));
      }
    });

    it("keeps to its time limits", async () => {
      const mute = testServer(scratch, { faults: ["mute"] }).entry;
      await assert.rejects(connectMcp(fileOf({ ...mute, startup_timeout_sec: 0.2 })), /over 0.2 s/);
      const { entry } = testServer(scratch);
      await using mcp = await connectMcp(fileOf({ ...entry, tool_timeout_sec: 0.1 }));
      await assert.rejects(callOf(mcp, "hang"), { code: "outcome_unknown", message: /timed out/ });
    });

    it("is refused with the cause, and without its secrets", async () => {
      const url = "http://mcp.invalid/";
      await refuses(fileOf({ command, environment_id: "far" }), /"environment_id" is not a known/);
      await refuses(fileOf({ command, tools: { a: { enabled: false } } }), /"tools.a.enabled"/);
      await refuses(fileOf({ command, disabled_tools: "a" }), /"disabled_tools": must be an array/);
      await refuses(fileOf({ command, env_vars: [{ name: "A", source: "remote" }] }), /env_vars/);
      await refuses(fileOf({ url, bearer_token_env_var: "SEALRUN_UNSET" }), /UNSET is not set/);
      await refuses(scratch.write("bad.toml", 'a = 1\nkey = "s3cret'), /\(2:\d+\)/);
      await refuses(scratch.write("bad.toml", "a = 1"), /no \[mcp_servers/);
    });
  });
});
