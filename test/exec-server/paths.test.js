import assert from "node:assert/strict";
import * as v from "valibot";
import { PathMap } from "../../dist/exec-server/paths.js";

describe("a path that Codex sends to the exec-server", () => {
  const paths = new PathMap("/here/work", "/there");

  for (const [uri, path] of [
    ["file:///here/work", "/there"],
    ["file:///here/work/a%20b", "/there/a b"],
    ["file:///here/workshop", "/here/workshop"],
  ]) {
    it(`is ${path} for ${uri}, and goes back as it came`, () => {
      assert.deepEqual([v.parse(paths.Path, uri), paths.toUri(path)], [path, uri]);
    });
  }

  it("must be a file: URI that a shell can be given", () => {
    for (const uri of ["/here/work", "file:///a%00b", "file:///%ff"]) {
      assert.equal(v.is(paths.Path, uri), false, uri);
    }
  });

  it("cannot have two meanings", () => {
    assert.throws(() => new PathMap("/here", "/here/sub"), { code: "invalid_settings" });
  });
});
