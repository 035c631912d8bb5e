import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createRuntime } from "sealrun";
import { ATTACKS, race } from "../../stress/race.js";
import { TARGETS } from "../../stress/targets.js";
import { need } from "../support/requirements.js";
import { sha256, useScratch } from "../support/scratch.js";

const run = promisify(execFile);
const stress = (...args) =>
  run(process.execPath, [join(import.meta.dirname, "../../stress/main.js"), ...args]);

/** Checks the file, then reads it again to run it, and attests what it checked. */
function openNaiveLoader(root) {
  const runtime = createRuntime({ limits: { workers: 1 } });
  return {
    get counters() {
      return runtime.counters;
    },
    async run({ path, byteCount, sha256: digest }) {
      const read = () => fs.promises.readFile(join(root, path), "utf8");
      if (sha256(await read()) !== digest) {
        const nothing = { parserInputBytes: 0, parserInputSha256: null };
        return { output: [], attestation: { category: "digest_mismatch", ...nothing } };
      }
      const { output } = await runtime.runRaw(await read());
      const checked = { parserInputBytes: byteCount, parserInputSha256: digest };
      return { output, attestation: { category: "completed", ...checked } };
    },
    [Symbol.asyncDispose]: () => runtime.close(),
  };
}

/** Takes one file of a program on trust, by pinning whatever that file holds at the moment. */
function openTrustingLoader(root, target) {
  const runtime = createRuntime({ root, limits: { workers: 1 } });
  const repin = (file) =>
    file.path.startsWith(target)
      ? { ...file, sha256: sha256(fs.readFileSync(join(root, file.path))) }
      : file;
  return Object.create(runtime, {
    run: { value: (program) => runtime.run({ ...program, files: program.files.map(repin) }) },
  });
}

/** Runs only the pinned bytes, but spends an isolate on one more program. */
function openWastefulLoader(root) {
  const runtime = createRuntime({ root, policy: { allowPortable: true }, limits: { workers: 1 } });
  const wasted = runtime.runRaw("0");
  return Object.create(runtime, {
    run: { value: (reference) => wasted.then(() => runtime.run(reference)) },
  });
}

describe("races", function () {
  this.timeout(120_000); // The first run compiles C++.
  const scratch = useScratch();
  before(function () {
    need(this, "linux");
  });

  it("every attack ends in the pinned bytes or a refusal, and both occur", async () => {
    const { stdout } = await stress("--dir", scratch.root, "--rounds", "1800", "--only", "source");
    for (const attack of ATTACKS) {
      assert.match(stdout, RegExp(`^${attack} +source +\\d+ +[1-9].* 0$`, "m"));
    }
    assert.deepEqual(fs.readdirSync(scratch.root), []);
  });

  for (const target of TARGETS.program) {
    it(`a program's ${target} file is swapped, and only the pinned bytes run`, async () => {
      for (const attack of ["exchange", "shared-mapping"]) {
        const { failure } = await race(attack, { dir: scratch.root, target, rounds: 150 });
        assert.equal(failure, undefined);
      }
    });

    it(`the harness catches a loader that trusts a program's ${target} file`, async () => {
      const openLoader = (root) => openTrustingLoader(root, target);
      const options = { dir: scratch.root, target, rounds: 50, openLoader };
      let tally;
      let tries = 0;
      do tally = await race("exchange", options);
      while (tally.broken === 0 && ++tries < 20);
      assert.match(tally.failure, RegExp(`"text":"forged ${target}"`));
    });
  }

  it("the harness catches a loader that checks and then reads", async () => {
    const options = { dir: scratch.root, rounds: 500, openLoader: openNaiveLoader };
    let tally;
    let tries = 0;
    do tally = await race("exchange", options);
    while (tally.broken === 0 && ++tries < 20);
    assert.match(tally.failure, /"text":"forged source"/);
  });

  it("the harness catches an isolate that no run accounts for", async () => {
    const options = { dir: scratch.root, rounds: 50, openLoader: openWastefulLoader };
    assert.match((await race("chmod", options)).failure, /runs took \d+ isolates/);
  });

  it("the harness does not pass when the attacker gives up", async () => {
    const { failure } = await race("unknown", { dir: scratch.root, rounds: 10 });
    assert.equal(failure, "the attacker stopped: no attack is named unknown");
  });

  it("stress explains bad arguments", async () => {
    await assert.rejects(stress("--rounds", "0"), /whole number above 0/);
    await assert.rejects(stress("--dir", scratch.path("absent")), /directory that exists/);
  });
});
