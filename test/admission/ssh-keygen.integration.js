import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { mock } from "node:test";
import { createRuntime, verify } from "sealrun";
import { makeTeam, pathWithKeygen } from "../support/approval-cases.js";
import { isAlive, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { digestOf, makeSigner } from "../support/signers.js";

describe("checking approvals with ssh-keygen", () => {
  const scratch = useScratch();
  const { PATH } = process.env;
  const tools = { double: (n) => n * 2, other: () => {} };
  const open = () => createRuntime({ root: scratch.root, policy: team.policy, tools });
  const categoryOf = async (program) => (await runtime.run(program)).category;
  const keygen = (...args) => execFileSync("ssh-keygen", ["-q", ...args], { stdio: "pipe" });
  /** Whether one approval counts on a host with this list of approvers. */
  const counts = (approval, list, revoked = "") => {
    const policy = {
      approvers: scratch.write("approvers", list),
      revoked: scratch.write("revoked", revoked),
    };
    return verify({ ...team.program, approvals: [approval] }, { root: scratch.root, policy }).then(
      () => true,
      (error) => (assert.match(error.message, /^it has 0 of the 1 valid/), false),
    );
  };
  let team, runtime;

  before(() => {
    team = makeTeam(scratch);
    runtime = open();
  });
  afterEach(() => {
    process.env.PATH = PATH;
    mock.restoreAll();
    team.reset();
  });
  after(() => runtime.close());

  it("refuses all, and gives the cause, while a file is unusable", async () => {
    const key = team.security.publicKey;
    const other = team.former.publicKey;
    for (const [name, content, cause] of [
      ["approvers", undefined, /approvers \(ENOENT/],
      ["revoked", undefined, /revoked \(ENOENT/],
      ["approvers", `\uFEFF!security,* ${key}\n${team.release.line}`, /byte order mark/],
      ["revoked", `\uFEFF${other}\n`, /byte order mark/],
      ["revoked", Buffer.from(key, "utf16le").swap16(), /UTF-16/],
      ["revoked", `${other} old\r${key}\r`, /CR alone/],
      ["revoked", `${other} old${key}\n`, /line 1 holds two keys/],
      ["revoked", team.security.line, /one public key on each line/],
      ["revoked", team.security.fingerprint, /one public key on each line/],
      ["revoked", "SSHKRL\n\0cut", /must be a KRL/],
    ]) {
      assert.equal(await categoryOf(team.approved), "completed");
      if (content) scratch.write(name, content);
      else fs.rmSync(scratch.path(name));
      const result = await runtime.run(team.approved);
      assert.equal(result.category, "approval_refused");
      assert.match(result.cause, cause);
      team.reset();
    }
  });

  it("does not remember that ssh-keygen failed", async () => {
    process.env.PATH = pathWithKeygen(scratch, "echo No user exists >&2; exit 255");
    assert.match((await runtime.run(team.approved)).cause, /No user exists/);
    process.env.PATH = scratch.path("nowhere");
    assert.match((await runtime.run(team.approved)).cause, /install OpenSSH's client/);
    process.env.PATH = PATH;
    assert.equal(await categoryOf(team.approved), "completed");
  });

  it("remembers a verdict for a minute, and checks the expiry every time", async () => {
    process.env.PATH = pathWithKeygen(scratch, `printf x >>${scratch.write("checks", "")}`);
    const start = Date.now();
    const expires = new Date(start + 70_000).toISOString();
    const program = team.withSecond(team.security.approve(team.program, { expires }));
    scratch.write("checks", "");
    let now;
    mock.method(Date, "now", () => now);
    for (const [elapsed, category, checks] of [
      [0, "completed", 2],
      [59_999, "completed", 2],
      [60_000, "completed", 4],
      [70_000, "approval_refused", 4],
    ]) {
      now = start + elapsed;
      assert.deepEqual(
        [await categoryOf(program), scratch.read("checks").length],
        [category, checks],
      );
    }
  });

  it("does not take a remembered verdict for another name", async () => {
    assert.equal(await categoryOf(team.approved), "completed");
    const renamed = team.withSecond({ ...team.approved.approvals[1], by: "unlisted" });
    assert.equal(await categoryOf(renamed), "approval_refused");
  });

  it("distrusts a check during which a file was emptied and put back", async () => {
    const program = team.withSecond(team.former.approve(team.program));
    process.env.PATH = pathWithKeygen(
      scratch,
      `cd ${scratch.root}; cp revoked kept; :>revoked; "$real" "$@"; s=$?; cat kept >revoked; exit $s`,
    );
    assert.equal(await categoryOf(program), "approval_refused");
    process.env.PATH = PATH;
    assert.equal(await categoryOf(program), "approval_refused");
  });

  for (const way of ["cancel", "close"]) {
    it(`ends ssh-keygen and runs nothing on a ${way} during a check`, async () => {
      const pidFile = scratch.write("pid", "");
      process.env.PATH = pathWithKeygen(scratch, `echo $$ >${pidFile}; exec sleep 30`);
      await using own = open();
      const controller = new AbortController();
      const running = own.run(team.approved, { signal: controller.signal });
      const pid = await until(() => Number(scratch.read("pid")));
      await (way === "cancel" ? controller.abort() : own.close());
      assert.equal((await running).category, "cancelled");
      await until(() => !isAlive(pid), 5000);
      assert.deepEqual(own.counters, { isolatesClaimed: 0, parses: 0, toolCalls: 0 });
      process.env.PATH = PATH;
      if (way === "cancel") assert.equal((await own.run(team.approved)).category, "completed");
    });
  }

  it("keeps `by` and `name` as text", async () => {
    const { release, security } = team;
    scratch.write("approvers", `* ${release.publicKey}\n${security.line}`);
    const forged = `x with ED25519 key ${security.fingerprint}`;
    for (const by of ["-Ofoo", "-f/dev/null", "--", "a,b", "$(id) %s", forged]) {
      const program = { ...team.program, name: by };
      const approvals = [release.approve(program, { by }), security.approve(program)];
      const { category, approvers } = await runtime.run({ ...program, approvals });
      assert.equal(category, "completed");
      assert.deepEqual(approvers[0], { by, fingerprint: release.fingerprint });
    }
    for (const by of ["release,security", "*", "rel*", "-Irelease", "Release"]) {
      assert.equal(await counts({ ...team.approved.approvals[0], by }, release.line), false, by);
    }
  });

  it("reads the two files as OpenSSH does", async () => {
    const { line, publicKey, key } = team.release;
    const [approval] = team.approved.approvals;
    const krl = (of) => (
      keygen("-k", "-f", scratch.path("krl"), `${of}.pub`),
      fs.readFileSync(scratch.path("krl"))
    );
    for (const [expected, list, revoked] of [
      [false, ""],
      [true, `# team\r\n\r\nrelease ${publicKey}\r\n`, `# gone\r\n${team.former.publicKey}\r\n`],
      [false, line, `${team.former.publicKey}\r\n${publicKey}\r\n`],
      [true, line, krl(team.former.key)],
      [false, line, krl(key)],
      [true, `other,rel* ${publicKey}`],
      [false, `!release,* ${publicKey}`],
      [true, `release namespaces="git,sealrun-approval" ${publicKey}`],
      [false, `release namespaces="git" ${publicKey}`],
      [true, `release valid-before="20990101Z" ${publicKey}`],
      [false, `release valid-before="20200101Z" ${publicKey}`],
      [false, `release valid-after="20990101Z" ${publicKey}`],
    ]) {
      assert.equal(await counts(approval, list, revoked), expected, list);
    }
  });

  it("takes RSA and ECDSA keys, and a signature with CRLF", async () => {
    for (const type of ["rsa", "ecdsa"]) {
      const signer = makeSigner(scratch, type, type);
      const { by, signature } = signer.approve(team.program);
      const saved = signature.replaceAll("\n", "\r\n").trimEnd();
      assert.equal(await counts({ by, signature: saved }, signer.line), true);
      assert.equal(await counts({ by, signature: signature.slice(0, 99) }, signer.line), false);
    }
  });

  it("takes a certificate for its own names, and counts its key once", async () => {
    const { stranger: authority, release, program } = team;
    const certify = (validity) => {
      keygen("-s", authority.key, "-I", "id", "-n", "a@ops", "-V", validity, `${release.key}.pub`);
      const args = ["-q", "-Y", "sign", "-n", "sealrun-approval", "-f", `${release.key}-cert.pub`];
      const input = `${program.version}\n${digestOf(program)}\nnever\n`;
      return {
        by: "a@ops",
        signature: execFileSync("ssh-keygen", args, { input, encoding: "utf8" }),
      };
    };
    const list = `*@ops cert-authority ${authority.publicKey}\n${release.line}`;
    assert.equal(await counts(certify("20200101:20200102"), list), false);
    const approval = certify("-1d:+1d");
    assert.equal(await counts({ ...approval, by: "b@ops" }, list), false);
    assert.equal(await counts(approval, list, authority.publicKey), false);
    assert.equal(await counts(approval, list, release.publicKey), false);
    assert.equal(await counts(approval, list), true);
    assert.equal(await categoryOf(team.withSecond(approval)), "approval_refused");
  });
});
