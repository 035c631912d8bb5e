import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { withoutPaths } from "../../dist/listener/telemetry.js";

describe("a reason in a host's log", () => {
  it("holds no part of a path that a system's error quotes", () => {
    for (const path of ["/absent/a", "/absent/a b/c d", "/absent/Ann's jobs", "absent jobs/a"]) {
      assert.throws(
        () => readFileSync(path),
        ({ message }) => {
          assert.equal(withoutPaths(message), "ENOENT: no such file or directory, open [path]");
          return true;
        },
      );
    }
  });

  it("keeps the words around a path", () => {
    assert.equal(withoutPaths("it can't spawn /bin/node ENOENT"), "it can't spawn [path] ENOENT");
    assert.equal(withoutPaths("no /a b (EACCES: denied, open '/a b')"), "no [path] (EACCES)");
  });
});
