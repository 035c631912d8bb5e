// The strict rules with Codex's own tools. test/contract/entry-points.integration.js has the other entry points.
import assert from "node:assert/strict";
import { connectMcp } from "sealrun/mcp";
import { stringify } from "smol-toml";
import { assertStatus, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { linesOf } from "../support/journals.js";
import { ANNOTATED_TOOLS, testServer } from "../support/mcp.js";

const WRITABLE = ["--sandbox", "workspace-write"];

for (const release of RELEASES) {
  describe(`the strict rules, on ${release.version}`, () => {
    /** The older release reads only the first page of tools, which holds two. */
    function operatorWith(tools, settings) {
      const { entry } = testServer(new Operator(release), { tools });
      return new Operator(release, undefined, { mcp_servers: { t: { ...entry, ...settings } } });
    }

    it("finish a main() that nobody awaits, and fail with one that throws", async () => {
      const operator = new Operator(release);
      const main = `async function main() { for (const n of [1, 2]) { ${shell("echo ran >> runs")} }`;
      operator.pin("job", `${main} } main();`);
      assertStatus(await operator.run("job", ...WRITABLE), 0);
      assert.equal(operator.read("workspace/runs"), "ran\nran\n");
      const draft = operator.write("draft.js", `${main} throw new Error("no funds") } main();`);
      const result = await operator.sealrun("exec", draft);
      assertStatus(result, 1);
      assert.match(result.stderr, /Error: no funds/);
    });

    it("stop a job that ignores a call which nobody could approve", async () => {
      const operator = operatorWith(["echo"]);
      operator.pin("job", `await tools.mcp__t__echo({}); ${shell("touch deleted")}`);
      const result = await operator.run("job", ...WRITABLE, "--approval-policy", "on-request");
      assertStatus(result, 1);
      assert.match(result.stderr, /no terminal to ask[^]*call 1, to tools\.mcp__t__echo, failed/);
      assert.equal(operator.has("workspace/deleted"), false);
    });

    it("meet the keys, and the tools that need no approval, that sealrun/mcp gives", async () => {
      const rivals = ["查询订单", "取消订单", "a-b", "a_b", "_a~"];
      const scratch = new Operator(release);
      const serving = (tools) => testServer(scratch, { tools, faults: ["nulls"] }).entry;
      const mcpServers = {
        // The two releases disagree on that tool, and sealrun follows the one that asks.
        t: serving(ANNOTATED_TOOLS.filter(({ name }) => name !== "confused")),
        "u-1": serving(rivals),
        u_1: serving(["a"]),
      };
      const operator = new Operator(release, undefined, { mcp_servers: mcpServers });
      operator.pin(
        "job",
        `const names = ALL_TOOLS.map(({ name }) => name).filter((name) => name.startsWith("mcp__"));
        const free = [];
        for (const name of names) if (!(await tools[name]({})).isError) free.push(name);
        text([names.sort(), free.sort()]);`,
      );
      const result = await operator.run("job");
      assertStatus(result, 0);
      const file = scratch.write("config.toml", stringify({ mcp_servers: mcpServers }));
      await using all = await connectMcp({ mcpServers });
      await using free = await connectMcp(file);
      const keys = [all, free].map(({ tools }) => Object.keys(tools).toSorted());
      assert.deepEqual(JSON.parse(result.stdout), keys);
    });

    it("take a server's error for a result, and its death for none", async () => {
      const operator = operatorWith(["throw", "die"], { default_tools_approval_mode: "approve" });
      operator.pin(
        "job",
        `text((await tools.mcp__t__throw({})).isError); text((await tools.mcp__t__die({})).isError);`,
      );
      const journal = operator.path("journal");
      const result = await operator.run("job", "--json", "--journal", journal);
      assertStatus(result, 1);
      const { output, attestation } = JSON.parse(result.stdout);
      assert.deepEqual([output.length, attestation.category], [1, "host_failure"]);
      assert.match(result.stderr, /call 2, to tools\.mcp__t__die, has no result/);
      assert.deepEqual(
        linesOf(journal).map(({ type }) => type),
        ["start", "call", "result", "call", "end"],
      );
    });
  });
}
