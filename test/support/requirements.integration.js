import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { node } from "./processes.js";

const TESTS = join(import.meta.dirname, "..");

describe("a requirement that the machine does not meet", () => {
  const helper = JSON.stringify(import.meta.resolve("./requirements.js"));
  const ask = `import(${helper}).then(({ has }) => console.log(has("strace", "a test")))`;
  const askWith = (env) => node(["-e", ask], { env: { PATH: "/nonexistent", ...env } });

  it("is printed, outside CI or where it is exempt", async () => {
    for (const env of [{}, { SEALRUN_TEST_STRICT: "1", SEALRUN_TEST_EXEMPT: "root strace" }]) {
      const { stdout, stderr } = await askWith(env);
      assert.deepEqual(
        [stdout, stderr],
        ["false\n", '\nSkipped: "a test" needs a working strace.\n'],
      );
    }
  });

  it("is a failure in CI", async () => {
    const { status, stderr } = await askWith({
      SEALRUN_TEST_STRICT: "1",
      SEALRUN_TEST_EXEMPT: "root",
    });
    assert.equal(status, 1);
    assert.match(stderr, /"a test" needs a working strace\. Provide it/);
  });

  it("is the only ground on which a test is skipped", () => {
    const skipping = globSync("**/*.js", { cwd: TESTS }).filter((name) =>
      /[.]skip\b|\bx(it|describe)\(/.test(readFileSync(join(TESTS, name), "utf8")),
    );
    assert.deepEqual(skipping, ["support/requirements.js"]);
  });
});
