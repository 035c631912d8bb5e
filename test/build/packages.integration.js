import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../support/processes.js";
import { packageFiles, Project } from "./project.js";

const REAL = ["js-yaml", "semver", "zod", "qs"];
const REAL_JOB = `import { load as fromYaml } from "js-yaml";
  import semver, { gt, SemVer } from "semver";
  import coerce from "semver/functions/coerce.js";
  import * as qs from "qs";
  import { z } from "zod";
  import { globalRegistry } from "zod/v4/core";
  const schema = z.object({ a: z.array(z.number()) }).describe("shared");
  text(schema.parse(fromYaml("a: [1, 2]") as unknown));
  text([gt("2.0.0", "1.0.0"), semver.major("3.1.0"), coerce("v2") instanceof SemVer]);
  text([qs.parse("a[b]=1"), qs.default.stringify({ a: [1] }), globalRegistry.get(schema)]);`;

const SHARING = {
  ...packageFiles("state", { "index.js": "let n = 0; exports.next = () => ++n;" }),
  ...packageFiles("one", {
    "index.js": '/*! keep me */ module.exports = require("state");',
    LICENSE: "Terms\r\nof one",
  }),
  ...packageFiles(
    "@team/two",
    { "index.js": 'export * from "state"; export let seen = 0; export const see = () => seen++;' },
    { type: "module", exports: "./index.js" },
  ),
};

describe("sealrun build, with packages", () => {
  it("runs real packages as Node does, with one copy of what their entry points share", async () => {
    using project = new Project({ "jobs/job.ts": REAL_JOB }, REAL);
    await project.build("job.ts");
    assert.equal(await project.run("job"), await project.runInNode("job.ts"));
    const { version } = JSON.parse(project.read("node_modules/qs/package.json"));
    assert.equal(project.json("job").imports.qs, `vendor/qs-${version}.mjs`);
  });

  it("gives the same bytes wherever and however the packages are installed", async () => {
    const job = { "jobs/job.ts": 'import "semver"; import "qs"; import "js-yaml"; import "one";' };
    using linked = new Project({ ...job, ...SHARING }, ["semver", "qs", "js-yaml"]);
    using copied = new Project(
      { ...job, ...SHARING, "tsconfig.json": '{"compilerOptions":{"strict":true}}' },
      ["qs"],
    );
    for (const name of ["semver", "js-yaml"]) {
      const store = `störe "${name}"/node_modules/${name}`;
      fs.cpSync(join(CHECKOUT, "node_modules", name), copied.path(store), { recursive: true });
      fs.symlinkSync(copied.path(store), copied.path(`node_modules/${name}`));
    }
    await Promise.all([linked.build("job.ts"), copied.build("job.ts")]);
    assert.deepEqual(copied.snapshot(), linked.snapshot());
    assert.doesNotMatch(Object.values(linked.snapshot()).join(), /node_modules\//);
    assert.match(
      linked.read("jobs/vendor/one-1.0.0.mjs"),
      /\/\*! keep me \*\/[^]*\/\/ Terms\n\/\/ of one\n/,
    );
  });

  it("shares a dependency's state between packages, and leaves other programs as they are", async () => {
    using project = new Project({
      ...SHARING,
      "jobs/one.mjs": 'import { next } from "one"; text(next())',
      "jobs/whole.mjs": 'import one from "one"; text(Object.keys(one))',
      "jobs/two.mjs": 'import * as two from "@team/two"; text([two.next(), two.see(), two.seen])',
      "jobs/both.mjs": `import { next } from "one"; import * as two from "@team/two";
        text([next(), two.next(), next(), two.see(), two.seen])`,
    });
    const names = ["one", "whole", "two", "both"];
    for (const name of names) assert.equal((await project.build(`${name}.mjs`)).stderr, "");
    for (const name of names) {
      assert.equal(await project.run(name), await project.runInNode(`${name}.mjs`));
    }
  });

  it("names the programs that a rewritten file makes stale", async () => {
    using project = new Project({
      ...SHARING,
      "jobs/a.mjs": 'import "one"',
      "jobs/sub/b.mjs": 'import "one"',
    });
    await project.build("a.mjs");
    await project.build("sub/b.mjs");
    project.write("node_modules/state/index.js", "exports.next = () => 0;");
    const { stderr } = await project.build("a.mjs");
    assert.match(stderr, /vendor\/one-1\.0\.0\.mjs was rewritten[^]*jobs\/sub\/b\.json is stale/);
    assert.equal((await project.build("sub/b.mjs")).stderr, "");
  });

  it("refuses two installed copies under one name", async () => {
    using project = new Project({
      ...SHARING,
      "jobs/job.mjs": 'import "one"; import "./sub/other.mjs";',
      "jobs/sub/other.mjs": 'import "one";',
      "jobs/sub/node_modules/one/index.js": "1",
    });
    const { status, stderr } = await project.tryBuild("job.mjs");
    assert.deepEqual([status, /two installed copies of "one"/.test(stderr)], [1, true], stderr);
  });

  it("asks for esbuild only when there is a package to bundle", async () => {
    const hook = `import { registerHooks } from "node:module";
      registerHooks({ resolve: (name, context, next) => next(name === "esbuild" ? "absent" : name, context) });`;
    using project = new Project({
      ...SHARING,
      "hide.mjs": hook,
      "jobs/plain.ts": 'import "sealrun/cell"; text(1 as number)',
      "jobs/job.mjs": 'import "one"',
    });
    const env = { ...process.env, NODE_OPTIONS: "--import ./hide.mjs" };
    const build = (entry) => project.cli(["build", `jobs/${entry}`, "--out", "out.json"], { env });
    assert.equal((await build("plain.ts")).status, 0);
    assert.match((await build("job.mjs")).stderr, /needs esbuild.*npm install/);
  });
});
