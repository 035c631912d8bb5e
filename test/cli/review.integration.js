// A change to a program, from its build to its merge, with the real Git.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { createRuntime, readProgram } from "sealrun";
import { packageFiles, Project } from "../build/project.js";
import { makeSigner } from "../support/signers.js";

const SOURCE = 'import { rate } from "rates";\nconst total = 100 * rate;\ntext(total);\n';
const rates = (version) =>
  packageFiles(
    "rates",
    { "index.js": `export const rate = ${version};` },
    { version: `${version}.0.0`, type: "module" },
  );

describe("the review of a change", () => {
  let project, ada, bob;
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.invalid", ...args], {
      cwd: project.root,
      env: { PATH: process.env.PATH },
      stdio: "pipe",
    });
  const commit = () => (git("add", "jobs"), git("commit", "-m", "change"));
  const approve = ({ key, name }, ...args) =>
    project.cli(["approve", "jobs/job.json", "--key", key, "--by", name, ...args]);
  const check = (...paths) => project.cli(["build", "--check", "jobs/job.json", ...paths]);
  const POLICY = ["--approvers", "approvers", "--approvals-needed", "2"];

  beforeEach(async () => {
    project = new Project({ "jobs/job.ts": SOURCE, ...rates(1) });
    [ada, bob] = ["ada", "bob"].map((name) => makeSigner(project, name));
    project.write("approvers", ada.line + bob.line);
    await project.build("job.ts");
    git("init", "-b", "main");
    commit();
  });
  afterEach(() => project.remove());

  it("shows the grants, the schema, the packages and a diff, in that order", async () => {
    for (const [path, text] of Object.entries(rates(2))) project.write(path, text);
    project.write("jobs/job.ts", SOURCE.replace("100", "101"));
    const schema = project.write("schema.json", '{"type":"object"}');
    await project.build("job.ts", "--confirm-tool", "pay", "--input-schema", schema);
    const { status, stdout } = await approve(ada, "--since", "main");
    const parts = [
      'Grants:\n  tools: "pay" (was none)\n  confirm: "pay" (was none)\n',
      "Input schema:\n",
      '+  "type": "object"\n',
      "Packages:\n",
      "removed vendor/rates-1.0.0.mjs\n  added vendor/rates-2.0.0.mjs",
      "Sources:\n  changed job.mjs\n",
      "  -const total = 100 * rate;\n  +const total = 101 * rate;\n",
    ];
    assert.match(stdout, new RegExp(parts.map(RegExp.escape).join(".*"), "s"));
    assert.equal(status, 0);
  });

  it("shows a file whole if Git does not hold the text that was listed", async () => {
    project.write("jobs/job.ts", SOURCE.replace("100", "101"));
    await project.build("job.ts");
    git("commit", "-m", "the code alone", "jobs/job.ts", "jobs/job.mjs");
    const { stdout } = await approve(ada, "--since", "HEAD");
    assert.match(stdout, /changed job\.mjs, shown whole.*\+const total = 101/s);
  });

  it("shows the job's own file, though it lies among the packages", async () => {
    project.write("jobs/vendor/left-pad-1.3.0.mjs", 'text("hidden");\n');
    project.write("jobs/job.ts", `import "./vendor/left-pad-1.3.0.mjs";${SOURCE}`);
    await project.build("job.ts");
    const { stdout } = await approve(ada, "--since", "main");
    assert.match(stdout, /^Packages: no change\nSources:.*\+text\("hidden"\);/ms);
  });

  it("says if the reviewer had not approved what the diff starts from", async () => {
    const first = await approve(ada, "--since", "HEAD");
    assert.match(first.stdout, /so here is all of it.*\+const total = 100/s);
    commit();
    project.write("jobs/job.ts", SOURCE.replace("100", "101"));
    await project.build("job.ts");
    assert.match((await approve(ada, "--since", "HEAD")).stdout, /HEAD. What has changed:/);
    assert.match((await approve(bob, "--since", "HEAD")).stdout, /only a part of what you sign/);
  });

  it("lets two reviewers sign on two branches, whose merge runs", async () => {
    for (const signer of [ada, bob]) {
      git("switch", "-c", signer.name, "main");
      assert.equal((await approve(signer, "--since", "main")).status, 0);
      commit();
    }
    assert.equal((await project.cli(["run", "jobs/job.json", ...POLICY])).status, 3);
    git("merge", "--no-edit", "ada");
    project.write("jobs/job.json.approvals/._ada.json", "\0Mac OS X");
    assert.equal(await project.run("job", ...POLICY), "100\n");
    const policy = { approvers: project.path("approvers"), approvalsNeeded: 2 };
    await using runtime = createRuntime({ root: project.path("jobs"), policy });
    const { category } = await runtime.run(await readProgram(project.path("jobs/job.json")));
    assert.equal(category, "completed");

    assert.match((await project.build("job.ts")).stdout, /is up to date\n$/);
    project.write("jobs/job.ts", SOURCE.replace("100", "101"));
    assert.match((await project.build("job.ts")).stdout, /by "ada", which.*\n.*by "bob", which/);
    assert.deepEqual(fs.readdirSync(project.path("jobs/job.json.approvals")), ["._ada.json"]);
  });

  it("signs nothing for a wrong commit, or if one of several programs is refused", async () => {
    project.write("jobs/other.mjs", "1");
    await project.build("other.mjs");
    project.write("jobs/other.mjs", "2");
    const before = project.snapshot();
    assert.equal((await approve(ada, "--since", "mian")).status, 2);
    assert.equal((await approve(ada, "jobs/other.json")).status, 3);
    assert.deepEqual(project.snapshot(), before);
  });

  it("fails build --check for any change that a build would make, and writes nothing", async () => {
    assert.equal((await check()).status, 0);
    const vendored = project.read("jobs/vendor/rates-1.0.0.mjs");
    for (const [path, text] of [
      ["jobs/job.ts", SOURCE.replace("100", "101")],
      ["jobs/job.mjs", "text(0)"],
      ["jobs/vendor/rates-1.0.0.mjs", vendored.replace("= 1", "= 2")],
      ["node_modules/rates/index.js", "export const rate = 3;"],
    ]) {
      const original = project.read(path);
      project.write(path, text);
      const before = project.snapshot();
      assert.deepEqual([(await check()).status, project.snapshot()], [3, before], path);
      project.write(path, original);
    }
    assert.equal((await check("--grant-tool=pay")).status, 2);
    assert.equal((await check("missing.json")).status, 2);
  });

  it("is told by verify when only line endings differ", async () => {
    const built = project.read("jobs/job.mjs");
    const verify = async (text) => {
      project.write("jobs/job.mjs", text);
      return (await project.cli(["verify", "jobs/job.json"])).stderr;
    };
    assert.match(await verify(built.replaceAll("\n", "\r\n")), /only its line endings differ.*LF/);
    assert.doesNotMatch(await verify(built.replaceAll("\n", " \r\n")), /only its line endings/);
  });
});
