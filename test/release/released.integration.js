// The two promises of CONTRIBUTING.md, against what scripts/record-release.js took from each release.
import assert from "node:assert/strict";
import { createPublicKey } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { createRuntime } from "sealrun";
import { connect } from "sealrun/client";
import { parse } from "smol-toml";
import { readSettingsFile } from "../../dist/cli/inputs/settings-file.js";
import { cutAfter, linesOf, replay } from "../support/journals.js";
import { CHECKOUT, CLI, cli, jsonLines } from "../support/processes.js";
import { PublicInterface } from "../support/public-interface.js";
import { KEY_TYPES, openReceipt } from "../support/receipts.js";
import { JOURNALED_RUNS, summaryOf, toolsFor } from "../support/released-journals.js";
import { useScratch } from "../support/scratch.js";

const RELEASES = join(import.meta.dirname, "../fixtures/released");

/** One line for each name or value, so that a failure lists exactly what was lost. */
function factsOf(value, path = "") {
  if (Array.isArray(value)) return [path, ...value.map((each) => `${path} ${each}`)];
  if (typeof value !== "object" || value === null) return [`${path} ${JSON.stringify(value)}`];
  return Object.entries(value).flatMap(([key, each]) => factsOf(each, `${path} ${key}:`));
}

function assertKept(released, today) {
  const facts = new Set(factsOf(today));
  assert.deepEqual(
    factsOf(released).filter((fact) => !facts.has(fact)),
    [],
  );
}

function assertFitsSchema(name, value) {
  const ajv = new Ajv2020();
  const schema = JSON.parse(fs.readFileSync(join(CHECKOUT, `schema/${name}.schema.json`), "utf8"));
  assert.ok(ajv.validate(schema, value), ajv.errorsText());
}

describe("what was released", () => {
  const today = new PublicInterface(CHECKOUT);
  const found = {};

  for (const release of fs.readdirSync(RELEASES)) {
    describe(`in ${release}`, () => {
      const scratch = useScratch();
      const read = (name) => fs.readFileSync(join(RELEASES, release, name), "utf8");
      const program = () => scratch.program("jobs/job.mjs", read("job.mjs"));
      const [line] = jsonLines(read("evidence.jsonl"));

      function assertAttested(attestation) {
        assert.ok(Number.isInteger(attestation.durationMs));
        assertKept({ ...line.attestation, durationMs: attestation.durationMs }, attestation);
      }

      for (const [part, released] of Object.entries(JSON.parse(read("interface.json")))) {
        it(`is still offered: ${part}`, async function () {
          this.timeout(60_000);
          assertKept(released, (found[part] ??= await today[part](scratch)));
        });
      }

      it("still runs by both forms of reference", async () => {
        // No checkout can give a file its recorded identity, so only those values are replaced.
        const { identity } = program();
        const bound = read("bound.ref").replace(
          /("(uid|device|inode)": ?"?)\d+/g,
          (_all, start, name) => start + identity[name],
        );
        await using runtime = createRuntime({ root: scratch.path("jobs") });
        for (const reference of [bound, read("portable.ref")]) {
          assertFitsSchema("reference", JSON.parse(reference));
          assertAttested((await runtime.run(reference)).attestation);
        }
      });

      it("still takes every setting, with its value", async () => {
        program();
        const path = scratch.write("settings.toml", read("settings.toml"));
        const { status, stderr } = await cli(
          ["run", "-", "--config", path, "--allow-owner", String(process.getuid())],
          { input: read("portable.ref") },
        );
        assert.equal(status, 0, stderr);
        const taken = JSON.stringify(readSettingsFile(path)).replaceAll(`${scratch.root}/`, "");
        assertKept(parse(read("settings.toml")), JSON.parse(taken));
      });

      it("still appends to its evidence, with the same fields", async () => {
        program();
        const evidence = scratch.write("evidence.jsonl", read("evidence.jsonl"));
        const args = [CLI, "host", "--root", scratch.path("jobs"), "--evidence", evidence];
        {
          await using host = await connect({ command: process.execPath, args, protocol: "framed" });
          await host.run(read("portable.ref"));
        }
        const [kept, _started, added] = jsonLines(scratch.read("evidence.jsonl"));
        assert.deepEqual(kept, line);
        assertFitsSchema("attestation", line.attestation);
        const { time, runId, sealrunVersion } = added;
        assert.equal(new Date(time).toISOString(), time);
        assert.match(`${runId} ${sealrunVersion}`, /^[\da-f-]{36} \d+\.\d+\.\d+/);
        assertKept({ ...line, time, runId, sealrunVersion, attestation: {} }, added);
        assertAttested(added.attestation);
      });

      const receipts = join(RELEASES, release, "receipts");
      for (const name of fs.existsSync(receipts) ? Object.keys(KEY_TYPES) : []) {
        it(`still verifies its receipts, with ${name}`, async () => {
          const publicKey = createPublicKey(read(`receipts/${name}.pub`));
          const flags = ["--key", `${name}.pub`, "--reference", "signed.ref"];
          for (const [run, expected] of Object.entries({ paused: 1, resumed: 0 })) {
            const file = `${name}-${run}.receipt`;
            const args = ["verify-receipt", file, ...flags, "--journal", `${name}.jsonl`];
            const { status, stdout, stderr } = await cli(args, { cwd: receipts });
            assert.equal(status, expected, stderr);
            const receipt = JSON.parse(read(`receipts/${file}`));
            assert.deepEqual(JSON.parse(stdout), openReceipt(receipt, { publicKey }));
          }
        });
      }

      const journals = join(RELEASES, release, "journals");
      const summaries = fs.existsSync(journals) ? JSON.parse(read("journals/summaries.json")) : {};
      let runtime;
      before(() => (runtime = createRuntime({ root: scratch.root })));
      after(() => runtime.close());

      for (const [name, summary] of Object.entries(summaries)) {
        it(`still resumes the journal ${name} from each line, and replays it`, async () => {
          const journal = scratch.write(`${name}.jsonl`, read(`journals/${name}.jsonl`), 0o600);
          const lines = linesOf(journal);
          if (lines[0].kind === "reference") {
            scratch.write(`${name}.mjs`, read(`journals/${name}.mjs`));
          }
          for (const each of lines) assertFitsSchema("journal", each);
          const { ungranted } = JOURNALED_RUNS[name];
          const hasEnded = lines.at(-1).category !== "cancelled";
          const cuts = Array.from({ length: lines.length - Number(hasEnded) }, (_, at) => at + 1);
          for (const count of cuts) {
            const kept = lines.slice(0, count);
            const done = kept.filter(
              ({ type, id }) =>
                type === "result" && kept.some((call) => call.id === id && call.tool === "act"),
            );
            const acts = summary.acts.slice(0, done.length);
            const tools = { ...toolsFor(acts), ...ungranted };
            const options = { tools, approve: () => true, onDoubt: () => "again" };
            const result = await runtime.resume(cutAfter(journal, count), options);
            // A tool that the program got by mistake is not given to it again.
            if (ungranted) assert.equal(result.category, "policy_refused");
            else assert.deepEqual(summaryOf(result, acts), summary, `after line ${count}`);
          }
          const { replay: replayed } = await replay(journal, { root: scratch.root });
          assert.deepEqual([replayed.difference, replayed.hasSameOutput], [undefined, true]);
        });
      }
    });
  }
});
