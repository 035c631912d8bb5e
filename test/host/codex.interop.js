import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { appServerTurn, childrenOf, codexHome, startTurn } from "../support/interop/codex.js";
import { exec, say, startProvider, wait } from "../support/interop/mock-provider.js";
import { RELEASES, treeWithHost } from "../support/interop/releases.js";
import { start, templatesOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { HOST, listen } from "../support/wire.js";

const SHELL_CALL = `
  const { output } = await tools.exec_command({ cmd: "echo $((6 * 7)) | tee answer" });
  text("the shell said " + output);`;

function assertShellRan(provider, home) {
  assert.match(provider.outputOf("shell"), /^Script completed[^]*the shell said [^]*42/);
  assert.equal(readFileSync(join(home.cwd, "answer"), "utf8"), "42\n");
}

for (const release of RELEASES) {
  describe(`Codex ${release.version}`, () => {
    const scratch = useScratch();
    let codex;
    before(() => (codex = treeWithHost(release, scratch.path("tree"), HOST)));

    /** Only sealrun's host has templates, so they show which host answered. */
    async function turn(name, executable, steps) {
      let templates;
      const finish = () => {
        templates = childrenOf(child.pid).flatMap((pid) => templatesOf(pid));
        return say("done");
      };
      using provider = await startProvider([...steps, finish]);
      const home = codexHome(scratch.path(name), provider);
      const { child, done } = startTurn(executable, home);
      const { status, stderr } = await done;
      assert.equal(status, 0, stderr);
      return { provider, home, isOurHost: templates.length > 0 };
    }

    it("starts through npm's launcher", async () => {
      const home = codexHome(scratch.path("version"), { url: "http://127.0.0.1/v1" });
      const { stdout } = await start(release.launcher, ["--version"], home).done;
      assert.equal(stdout, `codex-cli ${release.version}\n`);
    });

    for (const [whose, isOurs] of [
      ["its own", false],
      ["our", true],
    ]) {
      it(`completes a turn with a nested shell call on ${whose} host`, async () => {
        const steps = [exec("shell", SHELL_CALL)];
        const { provider, home, isOurHost } = await turn(
          whose,
          isOurs ? codex : release.codex,
          steps,
        );
        assertShellRan(provider, home);
        assert.equal(isOurHost, isOurs);
      });
    }

    it("shows the model yields, notifications, stored values and errors from our host", async () => {
      const { provider, isOurHost } = await turn("cells", codex, [
        exec(
          "first",
          "store('n', 41); notify('noted'); text('early'); yield_control(); await new Promise((r) => setTimeout(r, 100)); text('late')",
        ),
        wait("rest", { cell_id: "1", yield_time_ms: 20_000 }),
        exec(
          "second",
          "text(typeof tools.exec_command); throw new Error('n is ' + (load('n') + 1))",
        ),
      ]);
      assert.ok(isOurHost);
      assert.match(provider.outputOf("first"), /Script running with cell ID 1[^]*early/);
      assert.match(provider.outputOf("first"), /noted/);
      assert.match(provider.outputOf("rest"), /^Script completed[^]*late/);
      assert.match(provider.outputOf("second"), /^Script failed[^]*function[^]*n is 42/);
      assert.equal(provider.outputOf("second").match(/n is 42/g).length, 1);
    });

    for (const scheme of release.protocol === "framed" ? ["ws", "grpc"] : ["grpc"]) {
      it(`completes an app-server turn on our ${scheme}:// listener`, async () => {
        await using host = await listen(scheme);
        let templates;
        const finish = () => {
          templates = templatesOf(host.pid);
          return say("done");
        };
        using provider = await startProvider([exec("shell", SHELL_CALL), finish]);
        const home = codexHome(scratch.path(scheme), provider);
        await appServerTurn(release.codex, ["--code-mode-host", host.url], home);
        assertShellRan(provider, home);
        assert.notDeepEqual(templates, []);
      });
    }
  });
}
