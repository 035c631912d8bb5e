// The package as a user gets it: npm run test:release
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { delimiter, join, relative } from "node:path";
import { addonId } from "../../native/addon-id.js";
import { CHECKOUT, node, start, until } from "../support/processes.js";
import { sha256, useScratch } from "../support/scratch.js";
import { Project, succeeds } from "./project.js";

const ABI = { 24: 137, 26: 147 };
const addonFor = (major, arch = process.arch) =>
  `prebuilds/${process.platform}-${arch}/sealrun.abi${ABI[major]}.glibc.node`;

const ELF_MACHINE_OFFSET = 18;
const ELF_AARCH64 = 183;

const PNPM = "pnpm@11.29.1";

const NODE_TYPES = ["--types", "node", "--typeRoots", join(CHECKOUT, "node_modules/@types")];

const inCheckout = (command, ...args) => succeeds(start(command, args, { cwd: CHECKOUT }).done);

/** Pins a new program with the installed command. It prints `word`. */
async function pinJob(project) {
  const word = randomUUID();
  const source = `text("${word}");\n`;
  project.write("jobs/job.mjs", source);
  const reference = await succeeds(project.run("sealrun", "pin", "jobs/job.mjs", "--root", "jobs"));
  project.write("job.ref", reference);
  return { source, output: [{ type: "text", text: word }], digest: sha256(source) };
}

async function assertRuns(project, job, ...flags) {
  const printed = await succeeds(project.run("sealrun", "run", "job.ref", "--json", ...flags));
  const { output, attestation } = JSON.parse(printed);
  assert.deepEqual([output, attestation.parserInputSha256], [job.output, job.digest]);
}

function itWorks(current) {
  it("pins and runs a file, and refuses it once changed", async () => {
    const project = current();
    const job = await pinJob(project);
    await assertRuns(project, job, "--root", "jobs");

    project.write("jobs/job.mjs", job.source.replace("-", "+"));
    const refused = await project.run("sealrun", "run", "job.ref", "--root", "jobs", "--json");
    const { output, attestation } = JSON.parse(refused.stdout);
    assert.deepEqual(
      [refused.status, output, attestation.category, attestation.parserInputBytes],
      [3, [], "digest_mismatch", 0],
    );
  });

  it("serves a cell as a host", async () => {
    const project = current();
    const job = await pinJob(project);
    project.write("token", randomUUID());
    const token = ["--token-file", "token"];
    const flags = ["--listen", "ws://127.0.0.1:0", "--root", "jobs", ...token];
    const { child, printed, done } = project.start("sealrun-host", ...flags);
    try {
      await until(() => printed.stdout.includes("\n") || child.exitCode !== null);
      assert.equal(child.exitCode, null, printed.stderr);
      await assertRuns(project, job, "--host", printed.stdout.split("\n")[0], ...token);
    } finally {
      child.kill();
      await done;
    }
  });

  it("type-checks and runs a consumer that has no optional peer", async () => {
    const project = current();
    const { output, digest } = await pinJob(project);
    await project.typeCheck("main.ts", ...NODE_TYPES);
    await project.typeCheck("cell.ts");
    assert.deepEqual(JSON.parse(await succeeds(project.run("node", "main.ts"))), {
      outputs: [output, output],
      digests: [digest, digest],
      refusal: "invalid_request",
    });
  });
}

describe("the package", () => {
  const scratch = useScratch();
  const newProject = (major) => new Project(scratch.path(randomUUID())).useNode(major);
  let tarball;
  let files;

  before(async () => {
    const packed = await inCheckout("npm", "pack", "--json", "--pack-destination", scratch.root);
    const [{ filename, files: entries }] = Object.values(JSON.parse(packed));
    tarball = scratch.path(filename);
    files = entries.map(({ path }) => path);
  });

  it("is clean by publint and arethetypeswrong", async () => {
    await inCheckout("publint", "run", tarball, "--strict");
    await inCheckout("attw", tarball, "--profile", "esm-only", "--no-definitely-typed");
  });

  it("holds all that its README links to", () => {
    const readme = fs.readFileSync(join(CHECKOUT, "README.md"), "utf8");
    const links = Array.from(readme.matchAll(/]\((?!\w+:)([^)#]+)/g), ([, link]) => link);
    assert.ok(links.length > 0);
    const isMissing = (link) => !files.some((file) => file.startsWith(link));
    assert.deepEqual(links.filter(isMissing), []);
  });

  it("holds arm64 prebuilds of today's sources", async () => {
    for (const path of [addonFor(24, "arm64"), addonFor(26, "arm64")]) {
      assert.ok(files.includes(path), `${path} is missing. Install g++-aarch64-linux-gnu.`);
      const addon = execFileSync("tar", ["-xzOf", tarball, `package/${path}`]);
      assert.equal(addon.readUInt16LE(ELF_MACHINE_OFFSET), ELF_AARCH64);
      assert.ok(addon.includes(addonId));
    }
  });

  it("drops a stale arm64 prebuild that it cannot compile, and says so", async () => {
    const copy = scratch.path("checkout");
    const filter = (path) =>
      !/^(\.git|node_modules|\.cache\/(?!stamps).*)$/.test(relative(CHECKOUT, path));
    fs.cpSync(CHECKOUT, copy, { recursive: true, filter });
    fs.symlinkSync(join(CHECKOUT, "node_modules"), join(copy, "node_modules"));
    const prebuild = addonFor(parseInt(process.versions.node), "arm64");
    scratch.write(`checkout/${prebuild}`, "stale");
    scratch.write(`checkout/.cache/stamps/${prebuild.replaceAll("/", "_")}`, "older sources");
    scratch.write("broken/aarch64-linux-gnu-g++", "#!/bin/sh\nexit 127", 0o755);

    const env = { ...process.env, PATH: scratch.path("broken") + delimiter + process.env.PATH };
    const { status, stderr } = await node([join(copy, "scripts/build.js"), "--arm64"], { env });
    assert.equal(status, 0, stderr);
    assert.match(stderr, /Leaving out prebuilds\/linux-arm64.*install g\+\+-aarch64-linux-gnu/);
    assert.equal(fs.existsSync(join(copy, prebuild)), false);
  });

  it("turns an old Node away in one sentence", async () => {
    const project = newProject(24);
    project.write(
      "old.cjs",
      'Object.defineProperty(process.versions, "node", { value: "22.0.0" })',
    );
    const pretence = `--node-options=--require=${project.path("old.cjs")}`;
    const { status, stderr } = await project.npm("install", tarball, pretence);
    assert.equal(status, 1);
    assert.match(stderr, /sealrun needs Node 24 or later, and this is Node 22\.0\.0\./);
    assert.doesNotMatch(stderr, /gyp/);
  });

  it("installs with pnpm, given the lines of docs/install.md", async () => {
    const project = newProject(24);
    const page = fs.readFileSync(join(CHECKOUT, "docs/install.md"), "utf8");
    const [, lines] = /^```yaml file=pnpm-workspace\.yaml\n(.*?)^```/ms.exec(page);
    project.write("pnpm-workspace.yaml", lines);
    await succeeds(project.npm("exec", "--yes", "--", PNPM, "add", "--prefer-offline", tarball));
    await assertRuns(project, await pinJob(project), "--root", "jobs");
  });

  it("installs in a checkout from Node 20 with no warning", async () => {
    const project = newProject(20);
    for (const name of ["package.json", "package-lock.json"]) {
      fs.copyFileSync(join(CHECKOUT, name), project.path(name));
    }
    const { status, stderr } = await project.npm("ci", "--dry-run", "--ignore-scripts");
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /ENGINE/);
  });

  for (const major of [24, 26]) {
    for (const flag of ["--ignore-scripts=false", "--ignore-scripts"]) {
      describe(`from the tarball, on Node ${major}, with ${flag}`, () => {
        let project;

        it("installs without compiling", async () => {
          project = newProject(major);
          project.env.CXX = "false";
          await succeeds(project.npm("install", tarball, flag));
          const report = await succeeds(project.run("sealrun", "doctor"));
          assert.match(report, new RegExp(`node +${major}\\.`));
          assert.ok(report.includes(project.path(`node_modules/sealrun/${addonFor(major)}`)));
        });

        itWorks(() => project);

        if (flag !== "--ignore-scripts") return;
        it("type-checks and runs the adapters, given their peers", async () => {
          const manifest = fs.readFileSync(project.path("node_modules/sealrun/package.json"));
          for (const peer of Object.keys(JSON.parse(manifest).peerDependencies)) {
            // prom-client brings OpenTelemetry's API with it.
            if (peer !== "@opentelemetry/api") project.link(peer);
          }
          // The peers' own declarations are not ours to check.
          await project.typeCheck("adapters.ts", ...NODE_TYPES, "--skipLibCheck");
          const printed = await succeeds(project.run("node", "adapters.ts"));
          assert.equal(printed, "42 function function\n");

          // zod is there already, as a dependency of the MCP SDK.
          await project.typeCheck("tools.ts", ...NODE_TYPES, "--skipLibCheck");
          assert.deepEqual(JSON.parse(await succeeds(project.run("node", "tools.ts"))), [
            "aa",
            { category: "completed", value: "A" },
          ]);
        });

        if (major !== 24) return;
        it("tells Node 20 which Node it needs, from every entry", async () => {
          const old = new Project(project.directory).useNode(20);
          const { exports } = JSON.parse(fs.readFileSync(join(CHECKOUT, "package.json")));
          const entries = Object.keys(exports).filter((name) => exports[name].includes("dist/"));
          assert.ok(entries.length >= 7);
          for (const entry of entries) {
            const code = `import("${join("sealrun", entry)}").catch((error) => console.log(error.message))`;
            const printed = await succeeds(old.run("node", "--eval", code));
            assert.match(printed, /^sealrun needs Node 24 or later, and this is Node 20\./, entry);
          }
        });
      });
    }
  }

  describe("where no prebuild fits", () => {
    let bare;

    before(async () => {
      bare = scratch.path("bare.tgz");
      await inCheckout("tar", "-xzf", tarball, "-C", scratch.root, "--exclude=package/prebuilds");
      await inCheckout("tar", "-czf", bare, "-C", scratch.root, "package");
    });

    it("compiles itself as it is installed", async () => {
      const project = newProject(26);
      await succeeds(project.npm("install", bare));
      assert.deepEqual(project.addons(), [addonFor(26)]);
      await assertRuns(project, await pinJob(project), "--root", "jobs");
    });

    it("says how to compile if scripts were ignored, and that works", async () => {
      const ignoring = newProject(24);
      ignoring.write(".npmrc", "ignore-scripts=true");
      await succeeds(ignoring.npm("install", bare));
      const { status, stdout } = await ignoring.run("sealrun", "doctor");
      assert.equal(status, 1);
      const [, advice] = /run "npm (.+?)"/.exec(stdout) ?? assert.fail(stdout);
      await succeeds(ignoring.npm(...advice.split(" ")));
      await assertRuns(ignoring, await pinJob(ignoring), "--root", "jobs");
    });
  });

  describe("from a git URL", () => {
    let project;

    it("builds for the running Node alone", async () => {
      // A repository of the working tree, so that what is not yet committed is tested too.
      const repository = scratch.path("sealrun.git");
      const git = (...args) => inCheckout("git", "--git-dir", repository, ...args);
      const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
      await git("init", "--bare");
      await git("--work-tree=.", "add", "--all");
      await git("--work-tree=.", ...author, "commit", "--no-gpg-sign", "--message=Snapshot");

      project = newProject(24);
      await succeeds(project.npm("install", `git+file://${repository}`));
      assert.deepEqual(project.addons(), [addonFor(24)]);
    });

    itWorks(() => project);
  });
});
