import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { assertStatus, stateDirOf } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { useSshd } from "../support/interop/sshd.js";
import { CHECKOUT, CLI, start } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const PAGE = fs.readFileSync(join(CHECKOUT, "docs/walkthrough.md"), "utf8");
const COMMANDS = [...PAGE.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");

for (const release of RELEASES) {
  const { version, launcher } = release;
  describe(`the walk-through, on ${version}`, () => {
    const home = useScratch("/var/tmp");
    const sshd = useSshd();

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
      fs.writeFileSync(sshd.file("Chart.yaml"), "name: far\nversion: 7.0.3\n");
      fs.symlinkSync(CLI, home.path("bin/sealrun"));
      fs.symlinkSync(launcher, home.path("bin/codex"));
      home.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
      const env = {
        HOME: home.root,
        PATH: `${home.path("bin")}:${sshd.searchPath}`,
        TARGET: sshd.url,
      };
      const result = await start("sh", ["-ec", COMMANDS], {
        cwd: home.path("work"),
        env,
        detached: true,
      }).done;

      assertStatus(result, 0);
      assert.deepEqual(result.stdout.match(/^(released|shipped|refused|failed|tell) .*/gm), [
        "released shop 1.0.1",
        "refused with status 3",
        "released shop 1.1.0",
        "released far 7.1.0",
        "refused with status 3",
        "shipped shop 1.2.0",
        // The run with the bug, its replay, and the replay of the fix.
        "shipped shop 1.1.0",
        "failed with status 1",
        "shipped shop 1.1.0",
        "failed with status 1",
        "shipped shop 1.1.0",
        "tell nobody",
      ]);
      const note = 'Prices in $(currency); "sale" tags';
      assert.equal(home.read("work/ci/Chart.yaml"), "name: shop\nversion: 1.2.0\n");
      assert.equal(
        home.read("work/ci/CHANGES"),
        `1.0.1: A first try\n1.1.0: ${note}\n1.2.0: ${note}\n`,
      );
      assert.equal(fs.readFileSync(sshd.file("CHANGES"), "utf8"), `7.1.0: ${note}\n`);
      assert.match(
        result.stdout,
        /call 3: exec_command.*>> CHANGES.*\n.*call 3 returned.*\n.*ended as runtime_error/,
      );
      const [, error, line] = /^```text\n(.*?release\.mjs:(\d+).*?)^```/ms.exec(PAGE);
      assert.equal(result.stderr.split(error).length, 2, result.stderr);
      assert.match(home.read("work/ops/jobs/release.ts").split("\n")[line - 1], /maintainers/);
      assert.equal(home.read("work/ops/CHANGES"), `1.0.1: A first try\n1.1.0: ${note}\n`);
      const evidence = ["here", "there", "early", "again"].map((name) => {
        const { attestation, approvers } = JSON.parse(home.read(`work/evidence/${name}.jsonl`));
        return `${attestation.category} by ${approvers
          .map(({ by }) => by)
          .toSorted()
          .join()}`;
      });
      assert.deepEqual(evidence, [
        "completed by release,security",
        "completed by release,security",
        "approval_refused by release",
        "completed by release,security",
      ]);
    });
  });
}
