import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { makeTeam, pathWithKeygen, SOURCES } from "../support/approval-cases.js";
import { CLI, cli, start, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { approvedBy, digestOf, makeSigner } from "../support/signers.js";

describe("approve and verify", () => {
  const scratch = useScratch();
  const save = (program, name = "job.json") => scratch.write(name, JSON.stringify(program));
  const saved = () => JSON.parse(scratch.read("job.json"));
  const inRoot = (args, env) =>
    cli([...args, "--root", "."], { cwd: scratch.root, env: { ...process.env, ...env } });
  const approve = ({ key, name }, more = [], env) =>
    inRoot(["approve", "job.json", "--key", key, "--by", name, ...more], env);
  let team;
  before(() => (team = makeTeam(scratch)));
  beforeEach(() => (team.reset(), save(team.program)));

  it("signs what ssh-keygen alone would, and replaces an approval of the same name", async () => {
    const { release, security, program } = team;
    const { status, stdout } = await approve(release);
    assert.equal(status, 0);
    for (const shown of [digestOf(program), program.files[1].sha256, '"double"']) {
      assert.ok(stdout.includes(shown), shown);
    }
    await approve(security);
    await approve(release, ["--expires", "2099-01-31"]);
    // Ed25519 signatures are deterministic.
    const expected = [
      security.approve(program),
      release.approve(program, { expires: "2099-01-31T00:00:00Z" }),
    ];
    assert.deepEqual(saved(), JSON.parse(JSON.stringify({ ...program, approvals: expected })));
  });

  describe("the key of an approval", () => {
    const LISTED = '[policy]\napprovers = "approvers"\nrevoked = "revoked"\n';
    const withList = () => ["--config", scratch.write("settings.toml", LISTED)];
    const asRelease = (signer, flags) => approve({ ...team[signer], name: "release" }, flags);
    const approvalBy = (signer, options) => team[signer].approve(team.program, options);
    const holding = (...approvals) => save({ ...team.program, approvals });

    async function assertRefused(message, signer, flags) {
      const before = scratch.read("job.json");
      const { status, stdout, stderr } = await asRelease(signer, flags);
      assert.match(stderr, message);
      assert.doesNotMatch(stdout, /Approved/);
      assert.deepEqual([status, scratch.read("job.json")], [3, before]);
    }

    async function assertSigned(signer, flags) {
      const { status, stdout, stderr } = await asRelease(signer, flags);
      assert.equal(status, 0, stderr);
      assert.ok(stdout.includes(team[signer].fingerprint), stdout);
      const own = saved().approvals.filter(({ by }) => by === "release");
      assert.deepEqual(own, [{ by: "release", signature: approvalBy(signer).signature }]);
    }

    for (const expires of [undefined, "2020-01-01T00:00:00Z"]) {
      it(`without approvers, must be that of an ${expires ? "expired" : "earlier"} one`, async () => {
        holding(approvalBy("release", { expires }));
        await assertRefused(/approval_refused: .*made with the key SHA256:.*remove/, "stranger");
        await assertSigned("release");
      });
    }

    it("without approvers, may change once the earlier approval is removed or void", async () => {
      holding(approvalBy("security"));
      await assertSigned("stranger");
      holding(team.release.approve({ ...team.program, name: "older" }));
      await assertSigned("stranger");
    });

    it("with approvers, must be listed for the name, and not revoked", async () => {
      const unlisted = /"release" does not count: its key is revoked, or is not listed/;
      await assertRefused(unlisted, "stranger", withList());
      save(team.approved);
      await assertRefused(unlisted, "security", withList());
      scratch.write("revoked", `${team.release.publicKey}\n`);
      await assertRefused(/"release" does not count/, "release", withList());
    });

    it("with approvers, must not be one that already counts under another name", async () => {
      save(team.approved);
      fs.appendFileSync(team.policy.approvers, `* ${team.security.publicKey}\n`);
      await assertRefused(/another approval has the same name or key/, "security", withList());
    });

    it("with approvers, is refused if they cannot be read", async () => {
      fs.rmSync(team.policy.approvers);
      await assertRefused(/approvals cannot be checked/, "release", withList());
    });

    it("with approvers, may change to one that is listed, while others are awaited", async () => {
      holding(approvalBy("release"));
      scratch.write("approvers", `release ${team.stranger.publicKey}\n`);
      const config = scratch.write("two.toml", `${LISTED}approvalsNeeded = 2\n`);
      await assertSigned("stranger", ["--config", config]);
    });
  });

  it("lets no text of a program act on the terminal", async () => {
    const trick = "\u001b[2J\u009b\r\u202e\u3164\ntools        none";
    const input = { type: "object", required: [trick] };
    const approvals = [{ by: "\u202e", signature: trick }];
    save({ ...team.program, name: "\u202e", description: trick, input, approvals });
    save({ ...team.program, [trick]: 1 }, "bad.json");
    scratch.write("in.json", "{}");
    const results = [
      await approve(team.release),
      await inRoot(["verify", "job.json", "bad.json", "--input", "in.json", ...team.flags]),
      await inRoot(["verify", "bad.json"]),
      await inRoot(["approve", "bad.json", "--key", "k", "--by", "b"]),
    ];
    assert.deepEqual(
      results.map(({ status }) => status),
      [0, 3, 3, 3],
    );
    for (const { stdout, stderr } of results) {
      assert.doesNotMatch(stdout + stderr, /[^\n -~]|^tools +none/m);
    }
  });

  it("leaves the file whole when it fails", async () => {
    const before = scratch.read("job.json");
    const fails = async (running, status, message) => {
      const result = await running;
      assert.match(result.stderr, message);
      assert.deepEqual([result.status, scratch.read("job.json")], [status, before]);
    };
    const { release } = team;
    await fails(approve({ ...release, key: "absent" }), 1, /could not sign/);
    await fails(approve(release, [], { PATH: "/nowhere" }), 1, /install OpenSSH/);
    await fails(approve(release, ["--expires", "2020-01-01"]), 2, /in the past/);
    await fails(approve(release, ["--expires", "2099-02-30"]), 2, /--expires must be a time/);
    await fails(approve({ ...release, name: "a\nb" }), 2, /--by must be/);
    scratch.write("job.json.lock", "");
    await fails(approve(release), 1, /remove .*job.json.lock/);
    fs.rmSync(scratch.path("job.json.lock"));
    scratch.write("lib.mjs", SOURCES["lib.mjs"].replace("21", "22"));
    await fails(approve(release), 3, /lib.mjs failed the digest check/);
  });

  it("does not overwrite a file that changed while it signed", async () => {
    const PATH = pathWithKeygen(scratch, "echo edited >job.json");
    const { status, stderr } = await approve(team.release, [], { PATH });
    assert.match(stderr, /changed meanwhile/);
    assert.deepEqual([status, scratch.read("job.json")], [1, "edited\n"]);
  });

  it("signs through an agent", async () => {
    const env = { SSH_AUTH_SOCK: scratch.path("agent") };
    const agent = start("ssh-agent", ["-D", "-a", env.SSH_AUTH_SOCK]);
    await using stack = new AsyncDisposableStack();
    stack.defer(() => (agent.child.kill(), agent.done));
    await until(() => agent.printed.stdout);
    execFileSync("ssh-add", ["-q", team.release.key], { env: { ...process.env, ...env } });
    const key = scratch.write("only.pub", team.release.publicKey);
    assert.equal((await approve({ key, name: "release" }, [], env)).status, 0);
    assert.equal(saved().approvals[0].signature, team.approved.approvals[0].signature);
  });

  it("asks on a terminal, where ssh-keygen then asks for the passphrase", async () => {
    const signer = makeSigner(scratch, "locked");
    const { signature } = signer.approve(team.program);
    execFileSync("ssh-keygen", ["-q", "-p", "-P", "", "-N", "open sesame", "-f", signer.key]);
    const converse = async (...turns) => {
      const command = '"$NODE" "$CLI" approve job.json --root . --key "$KEY" --by locked';
      const { child, printed, done } = start("script", ["-qec", command, "/dev/null"], {
        input: null,
        cwd: scratch.root,
        env: { PATH: process.env.PATH, NODE: process.execPath, CLI, KEY: signer.key },
      });
      for (const [prompt, answer] of turns) {
        await until(() => printed.stdout.includes(prompt));
        child.stdin.write(`${answer}\n`);
      }
      return (await done).status;
    };
    assert.deepEqual([await converse(["[y/N]", ""]), saved().approvals], [1, undefined]);
    assert.equal(await converse(["[y/N]", "y"], ["passphrase", "open sesame"]), 0);
    assert.equal(saved().approvals[0].signature, signature);
  });

  it("verify lists every fault of every file", async () => {
    const expired = team.security.approve(team.program, { expires: "2020-01-01T00:00:00Z" });
    const stale = scratch.programOf({ "a.mjs": "1", "b.mjs": "2" });
    scratch.programOf({ "a.mjs": "3", "b.mjs": "44" });
    save(team.approved);
    save(team.withSecond(expired), "expired.json");
    save(approvedBy(stale, team.release, team.security), "stale.json");
    save(scratch.program("plain.mjs", "1"), "plain.json");
    const bad = ["expired.json", "absent.json", "stale.json", "plain.json"];
    const { status, stdout, stderr } = await inRoot(["verify", ...bad, "job.json", ...team.flags]);
    assert.equal(status, 3);
    assert.match(stdout, /^job.json: approved by "security"/m);
    for (const fault of [
      /expired.json: approval_refused: it has 1 of the 2/,
      /expired.json: .*"security" does not count: it expired at 2020/,
      /absent.json: .*cannot read/,
      /stale.json: .*a.mjs failed the digest check/,
      /stale.json: .*b.mjs failed the size check/,
      /plain.json: policy_refused/,
      new RegExp(`4 of 5 failed: ${bad.join(", ")}\n$`),
    ]) {
      assert.match(stderr, fault);
    }
    assert.equal((await inRoot(["verify", "job.json", ...team.flags])).status, 0);
  });

  it("verify says what it did not check, and nothing more for one source reference", async () => {
    const { status, stdout } = await inRoot(["verify", "job.json"]);
    assert.equal(status, 0);
    assert.match(
      stdout,
      /not checked: it needs the tools \["double"\].*Approvals were not checked/s,
    );
    const reference = scratch.program("plain.mjs", "1");
    const plain = await inRoot(["verify", save(reference)]);
    const line = `plain.mjs is authentic: 1 bytes, sha256 ${reference.sha256}\n`;
    assert.deepEqual([plain.status, plain.stdout, plain.stderr], [0, line, ""]);
  });

  it("verify explains a refusal of grants or input, and agrees with run", async () => {
    const tools = ["--tools", scratch.write("tools.mjs", "export const double = (n) => n * 2;")];
    const input = ["--input", scratch.write("in.json", `"${"a".repeat(60)}!"`)];
    for (const { fields, expected, said } of [
      { fields: { input: { type: "string" } }, expected: 0, said: /^$/ },
      {
        fields: { grants: { tools: ["shell"] } },
        expected: 3,
        said: /policy_refused: it needs the tool "shell"/,
      },
      {
        fields: { grants: { tools: [], eval: true } },
        expected: 3,
        said: /policy_refused: it needs eval/,
      },
      {
        fields: { input: { type: "number" } },
        expected: 3,
        said: /input_refused: input: must be number/,
      },
      {
        fields: { input: { type: "string", pattern: "^(a+)+$" } },
        expected: 3,
        said: /input_refused: .*CPU time/,
      },
    ]) {
      const args = [save({ ...team.program, ...fields }), ...tools, ...input];
      const { status, stderr } = await inRoot(["verify", ...args]);
      assert.match(stderr, said);
      assert.deepEqual([status, (await inRoot(["run", ...args])).status], [expected, expected]);
    }
    const broken = await inRoot(["verify", save({ ...team.program, input: { type: "strin" } })]);
    assert.equal(broken.status, 3);
    assert.match(broken.stderr, /the schema cannot be used/);
  });

  it("doctor tries ssh-keygen, and passes without it", async () => {
    assert.match((await cli(["doctor"])).stdout, /^ok +approvals/m);
    const { status, stdout } = await cli(["doctor"], { env: { PATH: "/nowhere" } });
    assert.equal(status, 0);
    assert.match(stdout, /^note +approvals +cannot run ssh-keygen/m);
  });
});
