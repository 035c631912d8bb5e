import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { homedir } from "node:os";
import { connectMcp } from "sealrun/mcp";
import { configFile, TEST_SERVER } from "../../support/mcp.js";
import { useScratch } from "../../support/scratch.js";

describe("an mcpServers file", () => {
  const scratch = useScratch();
  before(() => (process.env.SEALRUN_TEST_SECRET = "s3cret ${HOME}"));
  after(() => delete process.env.SEALRUN_TEST_SECRET);

  async function launchOf(config) {
    await using mcp = await connectMcp(config);
    const { content } = await mcp.tools.mcp__t__where.run({}, new AbortController());
    return JSON.parse(content[0].text);
  }

  it("is read as people save it, and its text stays text", async () => {
    scratch.write("sub/file", "");
    const args = ["$(id); *", "${SEALRUN_TEST_SECRET}", "${SEALRUN_UNSET:-b}", "${userHome}"];
    const t = {
      type: "stdio",
      command: process.execPath,
      args: [TEST_SERVER, ...args],
      env: { KEY: "${env:SEALRUN_TEST_SECRET}" },
      cwd: "sub",
      disabled: false,
      autoApprove: [],
    };
    const text = `\uFEFF{\r\n// mine\r\n"preferences": {},\r\n"mcpServers": {"t": ${JSON.stringify(t)},
      "off": {"type": "sse", "url": "\${SEALRUN_UNSET}", "disabled": true},}}`;
    const launch = await launchOf(scratch.write("saved.json", text));
    assert.deepEqual(launch.args, ["$(id); *", "s3cret ${HOME}", "b", homedir()]);
    assert.equal(launch.cwd, scratch.path("sub"));
    assert.deepEqual(
      [launch.env.KEY, launch.env.SEALRUN_TEST_SECRET],
      ["s3cret ${HOME}", undefined],
    );
  });

  const argsOf = async (args, rest) => {
    const t = { command: process.execPath, args: [TEST_SERVER, ...args], ...rest };
    return (await launchOf(configFile(scratch, { t }))).args;
  };

  it("expands a variable within a default as a shell does", async () => {
    const args = [
      "${SEALRUN_UNSET:-${HOME}/data}",
      "${HOME:-${SEALRUN_UNSET}/data}",
      "a${SEALRUN_UNSET:-${SEALRUN_UNSET:-${SEALRUN_TEST_SECRET}}-}b${HOME}",
    ];
    const script = `printf '%s\\n' ${args.map((arg) => `"${arg}"`).join(" ")}`;
    const byShell = execFileSync("sh", ["-c", script], { encoding: "utf8" });
    assert.deepEqual(await argsOf([...args, "pa${ss"]), [
      ...byShell.trimEnd().split("\n"),
      "pa${ss",
    ]);
  });

  it("takes an argument's variable from the server's own env, or leaves it to mcp-remote", async () => {
    const env = { SEALRUN_TEST_SECRET: "own", AUTH: "Bearer x" };
    const args = ["--header", "A:${AUTH}", "${SEALRUN_TEST_SECRET}", "${env:SEALRUN_TEST_SECRET}"];
    const rest = ["own", "s3cret ${HOME}"];
    assert.deepEqual(await argsOf(args, { env }), ["--header", "A:Bearer x", ...rest]);
    const remote = ["mcp-remote@latest", "--header", "A:${AUTH}"];
    assert.deepEqual(await argsOf(["mcp-remote@latest", ...args], { env }), [...remote, ...rest]);
  });

  it("ignores other clients' harmless keys, and applies their lists of tools", async () => {
    const harmless = { timeout: 60, transportType: "stdio", trust: true, watchPaths: [] };
    const lists = {
      includeTools: ["echo", "die", "hang"],
      excludeTools: ["die"],
      disabledTools: ["hang"],
    };
    const t = { command: process.execPath, args: [TEST_SERVER], ...harmless, ...lists };
    await using mcp = await connectMcp(configFile(scratch, { t }));
    assert.deepEqual(Object.keys(mcp.tools), ["mcp__t__echo"]);
  });

  it("removes a tool that a list names with its prefix", async () => {
    const env = { TOOLS: JSON.stringify(["a", "b.1", "c.1", "删除"]) };
    async function keysWithout(disabledTools) {
      const entry = { command: process.execPath, args: [TEST_SERVER], env, disabledTools };
      await using mcp = await connectMcp({ mcpServers: { "s-1": entry } });
      return Object.keys(mcp.tools);
    }
    const [kept, second, , tagged] = await keysWithout([]);
    assert.deepEqual(await keysWithout([second, "mcp__s-1__c.1", tagged]), [kept]);
  });

  it("expands nothing in an object", async () => {
    const t = { command: process.execPath, args: [TEST_SERVER, "${HOME}"] };
    assert.deepEqual((await launchOf({ mcpServers: { t } })).args, ["${HOME}"]);
  });

  const [command, url] = ["false", "http://mcp.invalid/"];
  const refusedWith = (cause) => (error) => {
    assert.equal(error.code, "invalid_settings");
    assert.match(error.message, cause);
    assert.doesNotMatch(error.message, /s3cret/);
    return true;
  };

  for (const [entry, cause] of [
    [{ type: "sse", url }, /"sse" transport is not supported/],
    [{ type: "http", command }, /"url" is missing/],
    [{ command, url }, /both "command" and "url"/],
    [{}, /"command" is missing/],
    [null, /must be an object/],
    [{ command, envFile: ".env" }, /"envFile" is not a known key/],
    [{ command, blockedTools: ["x"] }, /"blockedTools" is not a known key/],
    [{ command, disabledTools: "x" }, /"disabledTools": must be an array/],
    [{ url, transportType: "sse" }, /"sse" transport is not supported/],
    [{ command, args: ["${SEALRUN_UNSET:-${SEALRUN_UNSET}/s3cret}"] }, /SEALRUN_UNSET is not set/],
    [{ command, args: ["${SEALRUN_UNSET:-${HOME}/s3cret"] }, /no "}" to close it/],
    [{ command, disabled: "true" }, /"disabled": must be true or false/],
    [{ command, args: "s3cret" }, /"args": must be an array/],
    [{ command, env: { PORT: 1 } }, /"env.PORT": must be a string/],
    [{ command, env: ["A=s3cret"] }, /"env": must be an object/],
    [{ command, args: ["${SEALRUN_UNSET}"] }, /SEALRUN_UNSET is not set/],
    [{ command, args: ["${input:key}"] }, /\{input:key\} is not supported/],
    [{ command, args: ["${workspaceFolder}"] }, /workspaceFolder/],
    [{ url: "ftp://mcp.invalid/" }, /http or https/],
    [{ url: "http://me:s3cret@mcp.invalid/" }, /no user or password/],
    [{ url, headers: { A: "s3cret\r\nB: c" } }, /"headers.A": must be one line/],
  ]) {
    it(`refuses ${JSON.stringify(entry)}`, () =>
      assert.rejects(connectMcp(configFile(scratch, { t: entry })), refusedWith(cause)));
  }

  for (const [text, cause] of [
    ['{"server": {}}', /"mcpServers" or "servers"/],
    ['{"mcpServers": {"a": {},\n"a": {}}}', /"a" is repeated on line 2/],
    ['{"mcpServers":\n"s3cret" 1}', /\(2:10\)/],
    ['{"mcpServers": {}, "excludeTools": ["a"]}', /"excludeTools" is not applied/],
    ['{"mcpServers": {}, "includeTools": []}', /"includeTools" is not applied/],
    ['{"servers": {}, "disabledTools": ["a"]}', /"disabledTools" is not applied/],
    ['{"mcpServers": {}, "mcp": {"excluded": ["a"]}}', /"mcp.excluded" is not applied/],
    ["", /bad\.json: /],
  ]) {
    it(`refuses the text ${JSON.stringify(text)}`, () =>
      assert.rejects(connectMcp(scratch.write("bad.json", text)), refusedWith(cause)));
  }
});
