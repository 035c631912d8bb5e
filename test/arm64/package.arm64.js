// This runs inside the guest that test/arm64/run boots.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { succeeds } from "../release/project.js";
import { CHECKOUT, CLI, start } from "../support/processes.js";

for (const major of [24, 26]) {
  describe(`the package on arm64, with Node ${major}`, () => {
    const printedBy = (...args) => succeeds(start(`/node-${major}/node`, args).done);

    it("passes sealrun doctor, with seccomp and Landlock in force", async () => {
      const report = await printedBy(CLI, "doctor");
      assert.match(report, new RegExp(`^ok +node +${major}\\.\\S+ on linux-arm64$`, "m"));
      assert.match(report, /^ok +addon +\S+\/prebuilds\/linux-arm64\//m);
      assert.match(report, /^ok +seccomp +in force$/m);
      assert.match(report, /^ok +landlock +in force$/m);
    });

    it("runs the demo, which prints what the README shows", async () => {
      const readme = readFileSync(join(CHECKOUT, "README.md"), "utf8");
      const [, shown] = /^The demo prints this:\s+```text\n(.*?)^```/ms.exec(readme);
      assert.equal(await printedBy(join(CHECKOUT, "examples/demo.js")), shown);
    });
  });
}
