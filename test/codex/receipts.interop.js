import assert from "node:assert/strict";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { cli } from "../support/processes.js";
import { cosignIn, makeKeys, openReceipt, saltedDigest } from "../support/receipts.js";
import { need } from "../support/requirements.js";

const FROM_PIPE = ["--signing-key", "/dev/fd/9"];
const withPipe = ({ key }, argv) => ["bash", "-c", 'exec "$@" 9< <(cat "$0")', key, ...argv];

for (const release of RELEASES) {
  describe(`receipts under Codex ${release.version}`, () => {
    it("signs a run with a key from a pipe, and refuses one in a file", async () => {
      const operator = new Operator(release);
      const keys = makeKeys(operator, "signer");
      const digest = operator.pin("job", shell("echo ran >> runs"));
      const flags = [
        "--sandbox",
        "workspace-write",
        "--input",
        operator.write("input", "[1, 2]"),
        "--receipt",
        operator.path("receipt"),
        "--attestation",
        operator.path("evidence.jsonl"),
      ];
      const refused = await operator.run("job", ...flags, "--signing-key", keys.key);
      assertStatus(refused, 2);
      assert.match(refused.stderr, /through a pipe/);
      assert.ok(!operator.has("workspace/runs"));

      const argv = operator.runArgv("job", ...flags, ...FROM_PIPE);
      assertStatus(await operator.start(withPipe(keys, argv)).done, 0);
      const [{ receipt, salts, runId, attestation }] = operator.evidence();
      assert.deepEqual(JSON.parse(operator.read("receipt.salts")), salts);
      assert.deepEqual(JSON.parse(operator.read("receipt")), receipt);
      const { subject, predicate } = openReceipt(receipt, keys);
      assert.equal(subject[1].digest.sha256, digest);
      assert.partialDeepStrictEqual(predicate, {
        runId,
        attestation,
        effects: null,
        inputSha256: saltedDigest(salts.input, "[1,2]"),
        codex: { version: release.version, sandbox: "workspace-write", targetSha256: null },
      });
    });

    for (const command of ["run", "launch"]) {
      it(`${command} does not vouch for a run that left a command half done`, async function () {
        need(this, "cosign");
        using provider = await startProvider([exec("one", "job"), say("done")]);
        const operator = new Operator(release, provider);
        const keys = makeKeys(operator, "signer");
        const source = shell("sleep 60", { yield_time_ms: 250 });
        operator.pin("job", source);
        const argv =
          command === "run"
            ? operator.runArgv(
                "job",
                "--attestation",
                operator.path("evidence.jsonl"),
                ...FROM_PIPE,
              )
            : operator.launchArgv(["job"], ["exec", "--skip-git-repo-check", "go"], FROM_PIPE);
        await operator.start(withPipe(keys, argv)).done;
        const [{ receipt, effects, attestation }] = operator.evidence();
        const { predicate } = openReceipt(receipt, keys);
        assert.deepEqual(
          [attestation.category, effects, predicate.effects],
          ["completed", "unknown", "unknown"],
        );
        const file = operator.write("receipt", JSON.stringify(receipt));
        const flags = ["--key", keys.pub, "--reference", operator.path("job.ref")];
        const verified = await cli(["verify-receipt", file, ...flags]);
        assertStatus(verified, 1);
        assert.match(verified.stderr, /half done/);
        const cosigned = await cosignIn(
          operator.root,
          keys.pub,
          file,
          operator.write("copy", source),
        );
        assertStatus(cosigned, 1);
        assert.match(cosigned.stderr, /no matching subject/);
      });
    }

    it("signs each pin's evidence line in a launch", async () => {
      using provider = await startProvider([exec("one", "job"), exec("two", "job"), say("done")]);
      const operator = new Operator(release, provider);
      const keys = makeKeys(operator, "signer");
      operator.pin("job", 'text("hello")');
      const flags = ["--repeatable", "job", ...FROM_PIPE];
      const argv = operator.launchArgv(["job"], ["exec", "--skip-git-repo-check", "go"], flags);
      assertStatus(await operator.start(withPipe(keys, argv)).done, 0);
      assert.match(provider.outputOf("two"), /^Script completed[^]*hello/);
      assert.equal(operator.evidence().length, 2);
      for (const { receipt, salts, runId, attestation } of operator.evidence()) {
        assert.ok(!provider.outputOf("two").includes(salts.output));
        const outputSha256 = saltedDigest(salts.output, '[{"text":"hello","type":"text"}]');
        const expected = {
          runId,
          attestation,
          outputSha256,
          effects: null,
          codex: { sandbox: "any" },
        };
        assert.partialDeepStrictEqual(openReceipt(receipt, keys).predicate, expected);
      }
    });
  });
}
