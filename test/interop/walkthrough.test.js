import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { CHECKOUT, CLI, start } from "../support/processes.js";
import { sha256, useScratch } from "../support/scratch.js";
import { assertStatus } from "./support/operator.js";
import { RELEASES } from "./support/releases.js";

const PAGE = fs.readFileSync(join(CHECKOUT, "docs/walkthrough.md"), "utf8");
const COMMANDS = [...PAGE.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");

for (const { version, launcher } of RELEASES) {
  describe(`the walk-through, on ${version}`, () => {
    const home = useScratch("/var/tmp");

    it("works as it is written", async () => {
      for (const name of ["bin", "work"]) fs.mkdirSync(home.path(name));
      fs.symlinkSync(CLI, home.path("bin/sealrun"));
      fs.symlinkSync(launcher, home.path("bin/codex"));
      home.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
      const env = { HOME: home.root, PATH: `${home.path("bin")}:${process.env.PATH}` };
      const result = await start("sh", ["-ec", COMMANDS], {
        cwd: home.path("work"),
        env,
        detached: true,
      }).done;

      assertStatus(result, 0);
      assert.deepEqual(result.stdout.match(/^(released|shipped|refused) .*/gm), [
        "released 0.0.1",
        "refused with status 3",
        "released 1.0.0",
        "refused with status 3",
        "shipped 1.0.2",
      ]);
      assert.equal(home.read("work/ci/VERSION"), "1.0.2\n");
      const evidence = (name) => JSON.parse(home.read(`work/evidence/${name}.jsonl`)).attestation;
      assert.partialDeepStrictEqual(evidence("1.0.1"), {
        category: "size_mismatch",
        parserInputSha256: null,
      });
      assert.equal(
        evidence("1.0.2").parserInputSha256,
        sha256(home.read("work/ci/jobs/release.mjs")),
      );
    });
  });
}
