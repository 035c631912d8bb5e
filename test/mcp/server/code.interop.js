import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { codexHome, startTurn, turnWithPerson } from "../../support/interop/codex.js";
import { exec, say, startProvider } from "../../support/interop/mock-provider.js";
import { RELEASES } from "../../support/interop/releases.js";
import { configFile, realServer } from "../../support/mcp.js";
import { CLI } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";

const WRITE = "mcp__files__write_file";
const runCode = (id, code) =>
  exec(id, `text((await tools.mcp__code__run_code(${JSON.stringify({ code })})).content[0].text)`);

for (const release of RELEASES) {
  describe(`sealrun mcp --code, under Codex ${release.version}`, () => {
    const scratch = useScratch();

    it("declares two real servers' tools, reports a wrong program and runs a right one", async () => {
      const servers = {
        files: realServer("filesystem", scratch.root),
        all: realServer("everything"),
      };
      const program = (b) => `
        const sum: string = (await tools.mcp__all__get_sum({ a: 2, b: ${b} })).content[0].text;
        await tools.mcp__files__write_file({ path: ${JSON.stringify(scratch.path("sum.txt"))}, content: sum });
        return sum;`;
      using provider = await startProvider([
        exec("list", `text(ALL_TOOLS.find(({ name }) => name.endsWith("run_code")).description)`),
        runCode("wrong", program('"3"')),
        runCode("right", program("3")),
        say("done"),
      ]);
      const code = {
        command: process.execPath,
        args: [CLI, "mcp", "--code", "--mcp", configFile(scratch, servers), "--trust-tool", WRITE],
        required: true,
        startup_timeout_sec: 60,
        default_tools_approval_mode: "approve",
      };
      const home = codexHome(scratch.path("codex"), provider, { mcp_servers: { code } });
      const { status, stderr } = await startTurn(release.codex, home).done;
      assert.equal(status, 0, stderr);
      assert.match(
        provider.outputOf("list"),
        /files__write_file\(.*all__get_sum\(.*type McpResult/s,
      );
      assert.match(provider.outputOf("wrong"), /input\.b: must be number/);
      assert.match(provider.outputOf("right"), /"completed","value":"The sum of 2 and 3 is 5\."/);
      assert.equal(scratch.read("sum.txt"), "The sum of 2 and 3 is 5.");
    });

    for (const [person, answer, told] of [
      ["says yes", { action: "accept", content: {} }, /"category":"completed"/],
      ["says no", { action: "decline" }, /write_file was not approved/],
      ["closes the question", { action: "cancel" }, /write_file was not approved/],
      ["never answers, and stops the turn"],
      ["is not there", undefined, /write_file was not approved/],
    ]) {
      it(`asks before a write, and goes by a person who ${person}`, async () => {
        const path = scratch.path(`${person}.txt`);
        const write = `return (await tools.${WRITE}(${JSON.stringify({ path, content: "a" })})).isError`;
        using provider = await startProvider([runCode("write", write), say("done")]);
        const mcp = configFile(scratch, { files: realServer("filesystem", scratch.root) });
        const code = {
          command: process.execPath,
          args: [CLI, "mcp", "--code", "--mcp", mcp],
          required: true,
          startup_timeout_sec: 60,
          default_tools_approval_mode: "approve",
        };
        const settings = { mcp_servers: { code }, approval_policy: "on-request" };
        const home = codexHome(scratch.path(person), provider, settings);
        if (person === "is not there") await startTurn(release.codex, home).done;
        else {
          const questions = await turnWithPerson(release.codex, home, () => answer);
          assert.deepEqual(
            questions.map((text) => text.includes(path)),
            [true],
          );
        }
        if (told) assert.match(provider.outputOf("write"), told);
        assert.equal(existsSync(path), person === "says yes");
      });
    }
  });
}
