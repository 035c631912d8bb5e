import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { assertStatus, stateDirOf } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { CHECKOUT, CLI, start } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const PAGE = fs.readFileSync(join(CHECKOUT, "docs/walkthrough.md"), "utf8");
const COMMANDS = [...PAGE.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");

for (const release of RELEASES) {
  const { version, launcher } = release;
  describe(`the walk-through, on ${version}`, () => {
    const home = useScratch("/var/tmp");

    it("works as it is written", async () => {
      for (const name of ["bin", "work/node_modules", ".local/state"]) {
        fs.mkdirSync(home.path(name), { recursive: true });
      }
      fs.mkdirSync(stateDirOf(release), { recursive: true, mode: 0o700 });
      fs.symlinkSync(stateDirOf(release), home.path(".local/state/sealrun"));
      fs.symlinkSync(CHECKOUT, home.path("work/node_modules/sealrun"));
      for (const name of [".bin", "js-yaml", "semver"]) {
        fs.symlinkSync(
          join(CHECKOUT, "node_modules", name),
          home.path(`work/node_modules/${name}`),
        );
      }
      fs.symlinkSync(CLI, home.path("bin/sealrun"));
      fs.symlinkSync(launcher, home.path("bin/codex"));
      home.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
      const env = { HOME: home.root, PATH: `${home.path("bin")}:${process.env.PATH}`, TZ: "UTC" };
      const result = await start("bash", ["-ec", COMMANDS], {
        cwd: home.path("work"),
        env,
        detached: true,
      }).done;

      assertStatus(result, 0);
      assert.deepEqual(result.stdout.match(/^(released|status) .*/gm), [
        // The 503, the bug, and its replay.
        "status 1",
        "status 1",
        "status 1",
        // The fix without approvals, the pause, and the old key.
        "status 3",
        "status 5",
        "status 3",
        "released shop 1.1.0 for nobody",
      ]);
      assert.equal(home.read("work/ops/Chart.yaml"), "name: shop\nversion: 1.1.0\n");
      assert.equal(home.read("work/ops/CHANGES"), '1.1.0: Prices in $(currency); "sale" tags\n');
      assert.equal(home.read("work/registry/log"), "upload 1.1.0\npromote 1.1.0\n");
      assert.match(result.stdout, /call 4 returned.*503/);
      assert.match(result.stdout, /^ {2}\+const owner = .*nobody/m);
      assert.match(result.stdout, /release: call 5: mcp__registry__promote\({"version":"1.1.0"}\)/);
      const [, error] = /^```text\n(.*?)^```/ms.exec(PAGE);
      assert.equal(result.stderr.split(error).length, 2, result.stderr);

      const runs = result.stdout.matchAll(/^\S+Z {2}(\w+) +release \w+, run \S+?(?:, (.*))?$/gm);
      const both = "approved by release and security";
      assert.deepEqual(
        Array.from(runs, ([, ending, rest]) => `${ending}: ${rest.replace(/ [\da-f-]{36}/, "")}`),
        [
          `runtime_error: ${both}`,
          `runtime_error: resumes, ${both}`,
          "approval_refused: resumes",
          `paused: resumes, ${both}`,
          "approval_refused: resumes, approved by release",
          `completed: resumes, ${both}, yes to call 5 by release`,
        ],
      );
      const records = [home.read("work/runs/release"), home.read("work/evidence.jsonl")];
      assert.doesNotMatch([...records, result.stdout, result.stderr].join(), /the-secret-token/);
    });
  });
}
