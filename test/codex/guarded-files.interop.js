// No file that holds policy or a record may lie where a command in Codex's sandbox can change it.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { until } from "../support/processes.js";
import { makeKeys } from "../support/receipts.js";
import { approvedBy, makeSigner } from "../support/signers.js";

const LATEST = RELEASES.at(-1);
const WRITABLE = ["--sandbox", "workspace-write"];
const TURN = ["exec", "--skip-git-repo-check", "go"];

describe("the files of sealrun codex", () => {
  let operator;
  beforeEach(() => {
    operator = new Operator(LATEST);
    operator.pin("job", shell("touch ran"));
  });

  async function assertRefused(argv, reason) {
    const result = await operator.start(argv).done;
    assertStatus(result, 2);
    assert.match(result.stderr, reason);
    assert.ok(!operator.has("workspace/ran"));
    return result;
  }
  const assertExposed = (argv, what) =>
    assertRefused(argv, new RegExp(`${what}.* must lie outside \\S+/workspace,`));
  const run = (...flags) => operator.runArgv("job", ...WRITABLE, ...flags);
  const launch = (...flags) => operator.launchArgv(["job"], TURN, flags);

  function writeProgram(name, sandbox, ...signers) {
    const grants = { tools: ["exec_command"], sandbox };
    const program = operator.programOf({ "job.mjs": shell("touch ran") }, { grants });
    return operator.write(name, JSON.stringify(approvedBy(program, ...signers)));
  }

  it("exclude a settings file that a command can empty, for every command that reads one", async () => {
    using provider = await startProvider([exec("empty", shell(": > sealrun.toml")), say("done")]);
    operator = new Operator(LATEST, provider);
    operator.pin("job", shell("touch ran"));
    operator.write("workspace/sealrun.toml", '[policy]\napprovers = "../keys"\n');
    assertStatus(await operator.start([LATEST.codex, ...TURN]).done, 0);
    assert.equal(operator.read("workspace/sealrun.toml"), "");

    const config = ["--config", "sealrun.toml"];
    const draft = (...args) => operator.argv("exec", ...args, ...WRITABLE);
    await assertExposed(run(...config), "--config file");
    await assertExposed(launch(...config), "--config file");
    await assertExposed(operator.launchArgv([], TURN, config), "--config file");
    await assertExposed(draft("../job.mjs", ...config), "--config file");

    operator.write("cut.mjs", `${shell("true")} for (;;);`);
    const cut = operator.start(draft("../cut.mjs", "--journal", "../journal"));
    await until(
      () => operator.has("journal") && operator.read("journal").includes('"result"'),
      60_000,
    );
    cut.child.kill("SIGTERM");
    await cut.done;
    await assertExposed(operator.argv("resume", "../journal", ...WRITABLE, ...config), "--config");
  });

  it("exclude one that is reached by a link or a directory that a command can replace", async () => {
    operator.write("safe/sealrun.toml", "");
    operator.write("workspace/sub/sealrun.toml", "");
    operator.write("sealrun.toml", "");
    operator.write("workspace/sealrun.toml", "");
    fs.symlinkSync("../safe", operator.path("workspace/out"));
    fs.symlinkSync("workspace/sub", operator.path("in"));
    fs.symlinkSync("workspace/sub/../../sealrun.toml", operator.path("detour"));
    for (const path of [
      "out/sealrun.toml",
      "../in/sealrun.toml",
      "../in/../sealrun.toml",
      "sub/../../sealrun.toml",
      "../detour",
    ]) {
      await assertExposed(run("--config", path), "--config file");
    }
    fs.linkSync(operator.path("sealrun.toml"), operator.path("workspace/alias"));
    await assertRefused(run("--config", "../sealrun.toml"), /--config file.*another hard link/);
    assertStatus(await operator.start(run("--config", "../safe/sealrun.toml")).done, 0);
    assert.ok(operator.has("workspace/ran"));
  });

  it("may lie in the workspace of a read-only run", async () => {
    operator.write("workspace/sealrun.toml", "");
    operator.write("workspace/job.ref", operator.read("job.ref"));
    assertStatus(await operator.run("workspace/job", "--config", "sealrun.toml"), 0);
  });

  it("exclude a reference, unless it is checked against approvers", async () => {
    const signer = makeSigner(operator, "release");
    writeProgram("workspace/job.ref", "any", signer);
    const argv = operator.runArgv("workspace/job", ...WRITABLE);
    await assertExposed(argv, "reference");
    await assertExposed(launch("--pin", "other=job.ref"), "reference");
    const approvers = ["--approvers", operator.write("keys", signer.line)];
    assertStatus(await operator.start([...argv, ...approvers]).done, 0);
    assert.ok(operator.has("workspace/ran"));
  });

  it("exclude a signing key, which is never quoted", async () => {
    const keys = makeKeys(operator, "workspace/signer");
    await assertExposed(run("--signing-key", keys.key, "--receipt", "../receipt"), "signing key");
    const config = operator.write("sealrun.toml", `signingKey = "${keys.key}"`);
    await assertExposed(launch("--config", config), "signing key");
    const text = fs.readFileSync(keys.key, "utf8");
    const { stderr } = await assertRefused(launch(`--signing-key=${text}`), /not its text/);
    assert.doesNotMatch(stderr, /BEGIN/);
  });

  it("exclude a receipt if only the program's grant makes the workspace writable", async () => {
    writeProgram("job.ref", "workspace-write");
    const flags = ["--signing-key", makeKeys(operator, "signer").key, "--receipt", "receipt"];
    const argv = operator.runArgv("job", "--sandbox", "danger-full-access", ...flags);
    await assertExposed(argv, "--receipt file");
  });

  it("are not emptied through a link that a command has left", async () => {
    fs.symlinkSync(operator.write("precious", "kept"), operator.path("workspace/out"));
    for (const flag of ["--attestation", "--receipt"]) await assertExposed(run(flag, "out"), flag);
    assert.equal(operator.read("precious"), "kept");
  });
});
