import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { CHECKOUT } from "../support/processes.js";

const read = (path) => readFileSync(join(CHECKOUT, path), "utf8");
const find = (...patterns) =>
  globSync(patterns, { cwd: CHECKOUT, exclude: ["src/generated", "test/fixtures"] });

describe("the layout", () => {
  it("has each test file in a suite", () => {
    const scripts = [...Object.values(manifest.scripts), read("test/arm64/init")].join(" ");
    const inSuites = find(
      JSON.parse(read(".mocharc.json")).spec,
      ...scripts.match(/test\/[^'\s]+/g),
    );
    const tests = find("test/**/*.js").filter((path) => /^\s*describe\(/m.test(read(path)));
    assert.deepEqual(
      tests.filter((path) => !inSuites.includes(path)),
      [],
    );
  });

  it("has each suite in .ci/run", () => {
    const suites = Object.keys(manifest.scripts).filter((name) => name.startsWith("test:"));
    assert.deepEqual(
      suites.filter((name) => !read(".ci/run").includes(`npm run ${name}`)),
      [],
    );
  });

  it("has tests for each folder of the source, under the same name", () => {
    const untested = find("src/*/").filter((path) => find(`test/${basename(path)}/`).length === 0);
    assert.deepEqual(untested, []);
  });

  it("has at most 20 loose files in a folder of the source", () => {
    const folders = Map.groupBy(find("src/**/*.ts"), dirname);
    assert.deepEqual(
      [...folders.keys()].filter((name) => folders.get(name).length > 20),
      [],
    );
  });
});
