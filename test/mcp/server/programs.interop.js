import assert from "node:assert/strict";
import { stringify } from "smol-toml";
import { codexHome, startTurn } from "../../support/interop/codex.js";
import { exec, say, startProvider } from "../../support/interop/mock-provider.js";
import { RELEASES } from "../../support/interop/releases.js";
import { CLI } from "../../support/processes.js";
import { sha256, useScratch } from "../../support/scratch.js";

const SOURCE = `text("twice is " + 2 * load("input").n);`;

for (const release of RELEASES) {
  describe(`sealrun mcp, under Codex ${release.version}`, () => {
    const scratch = useScratch();

    it("runs a pinned program, and shows the model its attestation", async () => {
      scratch.write("twice.ref", JSON.stringify(scratch.program("twice.mjs", SOURCE)));
      const inputSchema = { type: "object", properties: { n: { type: "number" } } };
      const twice = { description: "Doubles n", reference: "twice.ref", inputSchema };
      const config = scratch.write("sealrun.toml", stringify({ root: ".", programs: { twice } }));
      using provider = await startProvider([
        exec("call", "text(await tools.mcp__reviewed__twice({ n: 21 }))"),
        say("done"),
      ]);
      const reviewed = {
        command: process.execPath,
        args: [CLI, "mcp", "--config", config],
        required: true,
        default_tools_approval_mode: "approve",
      };
      const home = codexHome(scratch.path("codex"), provider, { mcp_servers: { reviewed } });
      const { status, stderr } = await startTurn(release.codex, home).done;
      assert.equal(status, 0, stderr);
      assert.match(provider.outputOf("call"), RegExp(`twice is 42.*${sha256(SOURCE)}`));
    });
  });
}
