// Records what a built release promises, for test/release/released.integration.js. CONTRIBUTING.md says when.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { PublicInterface } from "../test/support/public-interface.js";
import { KEY_TYPES, makeKeys } from "../test/support/receipts.js";
import { JOURNALED_RUNS, summaryOf, toolsFor } from "../test/support/released-journals.js";
import { PROGRAM_VERSION, Scratch } from "../test/support/scratch.js";

const PROGRAM = 'text("réleased");\n';

const [checkout, folder] = process.argv.slice(2);
if (!folder || !existsSync(join(folder, "settings.toml"))) {
  console.error("usage: record-release.js CHECKOUT FOLDER, where FOLDER holds a settings.toml");
  process.exit(2);
}
const release = new PublicInterface(resolve(checkout));
const scratch = new Scratch();
// A record that exists is a promise, so it is never replaced.
const save = (name, text) => writeFileSync(join(folder, name), text, { flag: "wx" });

async function printedBy(...args) {
  const { status, stdout, stderr } = await release.cli(args, { cwd: scratch.root });
  assert.equal(status, 0, stderr);
  return stdout;
}

/** Each run's journal, and what the run came to. One that pauses is saved while it waits. */
async function recordJournals() {
  const { createRuntime, pin } = await release.library();
  await using runtime = createRuntime({ root: scratch.root });
  const summaries = {};
  mkdirSync(join(folder, "journals"));
  for (const [name, { kind, source, pauses, store, ...run }] of Object.entries(JOURNALED_RUNS)) {
    const acts = [];
    const [journal, tools] = [
      scratch.path(`${name}.jsonl`),
      { ...toolsFor(acts), ...run.ungranted },
    ];
    const approve = pauses && (({ input }) => input !== "ask" || "pause");
    const file = scratch.write(`${name}.mjs`, source);
    const pinned = await pin(file, { root: scratch.root, portable: true });
    const files = [{ path: pinned.path, byteCount: pinned.byteCount, sha256: pinned.sha256 }];
    const [method, program] = {
      reference: [
        "run",
        run.program ? { version: PROGRAM_VERSION, name, files, ...run.program } : pinned,
      ],
      raw: ["runRaw", source],
      code: ["runCode", source],
    }[kind];
    let result = await runtime[method](program, { journal, tools, approve, store });
    save(`journals/${name}.jsonl`, readFileSync(journal));
    if (kind === "reference") save(`journals/${name}.mjs`, source);
    if (pauses) result = await runtime.resume(journal, { tools, approve: () => true });
    summaries[name] = summaryOf(result, acts);
  }
  save("journals/summaries.json", `${JSON.stringify(summaries, null, 2)}\n`);
}

/** For each kind of key, the receipts of a run that pauses and of its resume, with their journal. */
async function recordReceipts() {
  const { createRuntime, pin } = await release.library();
  const source = 'text(await tools.pay(load("input")));\n';
  const file = scratch.write("signed.mjs", source);
  const reference = await pin(file, { root: scratch.root, portable: true });
  mkdirSync(join(folder, "receipts"));
  save("receipts/signed.mjs", source);
  save("receipts/signed.ref", `${JSON.stringify(reference)}\n`);
  for (const [name, type] of Object.entries(KEY_TYPES)) {
    const { key, pub } = makeKeys(scratch, name, type);
    await using runtime = createRuntime({ root: scratch.root, signingKey: key });
    const journal = scratch.path(`${name}.jsonl`);
    const options = { tools: { pay: () => "paid" }, receipt: true };
    const first = { ...options, journal, store: { input: { salary: 83500 } } };
    const paused = await runtime.run(reference, { ...first, approve: () => "pause" });
    const resumed = await runtime.resume(journal, { ...options, approve: () => true });
    save(`receipts/${name}.pub`, readFileSync(pub));
    save(`receipts/${name}.jsonl`, readFileSync(journal));
    save(`receipts/${name}-paused.receipt`, `${JSON.stringify(paused.receipt)}\n`);
    save(`receipts/${name}-resumed.receipt`, `${JSON.stringify(resumed.receipt)}\n`);
  }
}

try {
  const pin = ["pin", scratch.write("jobs/job.mjs", PROGRAM), "--root", "jobs"];
  const [bound, portable] = [await printedBy(...pin), await printedBy(...pin, "--portable")];
  scratch.write("portable.ref", portable);
  scratch.write("settings.toml", readFileSync(join(folder, "settings.toml")));
  const flags = ["--config", "settings.toml", "--allow-owner", String(process.getuid())];
  await printedBy("run", "portable.ref", ...flags, "--attestation", "line");
  const offered = {
    exports: await release.exports(),
    members: await release.members(scratch),
    flags: await release.flags(),
    exitStatuses: await release.exitStatuses(scratch),
  };
  save("interface.json", `${JSON.stringify(offered, null, 2)}\n`);
  save("job.mjs", PROGRAM);
  save("bound.ref", bound);
  save("portable.ref", portable);
  save("evidence.jsonl", scratch.read("line"));
  await recordJournals();
  await recordReceipts();
} finally {
  scratch.remove();
}
