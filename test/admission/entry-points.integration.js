import assert from "node:assert/strict";
import * as fs from "node:fs";
import { connect } from "sealrun/client";
import { makeTeam, SPOILED } from "../support/approval-cases.js";
import { hostOn, TOKEN, TRANSPORTS } from "../support/hosts.js";
import { cli, endLines, startCli, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { digestOf } from "../support/signers.js";

describe("a host with approvers", () => {
  const scratch = useScratch();
  let team;
  before(() => (team = makeTeam(scratch)));
  afterEach(() => team.reset());

  for (const transport of TRANSPORTS) {
    describe(transport.name, () => {
      let host, client, calls;
      const run = (program) => {
        calls = 0;
        return client.run(program, { tools: { double: (n) => (calls++, n * 2), other: () => {} } });
      };
      before(async () => {
        const evidence = scratch.write("evidence", "");
        host = await hostOn(transport, scratch, [...team.flags, "--evidence", evidence]);
        client = await connect(host.target, { token: host.token });
      });
      after(async () => {
        await client?.close();
        await host?.stop();
      });

      it("runs an approved program, and records who approved it", async () => {
        assert.deepEqual([textsOf(await run(team.approved)), calls], [["42"], 1]);
        const [{ programName, programDigest, approvers }] = endLines(scratch.read("evidence"));
        assert.deepEqual([programName, programDigest], ["job", digestOf(team.program)]);
        assert.deepEqual(
          approvers,
          [team.release, team.security].map(({ name, fingerprint }) => ({ by: name, fingerprint })),
        );
      });

      for (const [title, make, category] of SPOILED) {
        it(`refuses ${title}`, async () => {
          const { attestation, output, error } = await run(make(team));
          assert.deepEqual(
            [attestation.category, error, output, calls],
            [category, category, [], 0],
          );
          assert.ok(!attestation.parserInputBytes && !attestation.parserInputSha256);
        });
      }

      it("follows edits, and tells the client nothing of a missing file", async () => {
        scratch.write("revoked", team.release.publicKey);
        assert.equal((await run(team.approved)).category, "approval_refused");
        fs.rmSync(team.policy.revoked);
        const result = await run(team.approved);
        assert.equal(result.category, "approval_refused");
        assert.doesNotMatch(JSON.stringify(result), /revoked|ENOENT/);
        team.reset();
        assert.equal((await run(team.approved)).category, "completed");
      });
    });
  }

  const hostArgs = () => ["host", "--root", scratch.root, ...team.flags];

  it("does not start if it could approve nothing", async () => {
    const bare = await cli(hostArgs(), { env: { PATH: scratch.path("nowhere") } });
    assert.equal(bare.status, 2);
    assert.match(bare.stderr, /cannot run ssh-keygen/);
    fs.rmSync(team.policy.approvers);
    const { status, stderr } = await cli(hostArgs());
    assert.equal(status, 2);
    assert.match(stderr, /approvals cannot be checked: cannot use .*approvers \(ENOENT/);
  });

  it("logs the cause if that happens later", async () => {
    const tokenFile = scratch.write("token", TOKEN, 0o600);
    const listen = ["--listen", "ws://127.0.0.1:0", "--token-file", tokenFile];
    const { child, printed, done } = startCli([...hostArgs(), ...listen]);
    await using stack = new AsyncDisposableStack();
    stack.defer(() => (child.kill("SIGKILL"), done));
    await until(() => printed.stdout.endsWith("\n"));
    await using client = await connect(printed.stdout.trim(), { token: TOKEN });
    fs.rmSync(team.policy.approvers);
    await client.run(team.approved);
    await until(() =>
      /"level":"error".*approval_refused.*cannot use \[path] \(ENOENT\)/.test(printed.stderr),
    );
  });
});
