// What docs/trusted-core.md says of other ways into the parser, and of a worker that is at fault.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { CATEGORIES } from "../../dist/contract/categories.js";
import { FromWorker } from "../../dist/ipc/messages.js";
import { Attester } from "../../dist/seal/attester.js";
import { CHECKOUT, textsOf } from "../support/processes.js";
import { sha256, useScratch } from "../support/scratch.js";

const PINNED = 'text("pinned"); await tools.act();';
const FORGED = 'text("forged"); await tools.act();';

const measure = (source) => [Buffer.byteLength(source), sha256(source)];
const NOTHING = [0, null];

const FILES = { "entry.mjs": 'import "./job.mjs";', "job.mjs": PINNED, "unused.mjs": "// unused" };
/** What a program attests after these reports. */
const together = (reports) => [
  reports.reduce((sum, [bytes]) => sum + bytes, 0),
  sha256(reports.map(([, digest]) => `${digest}\n`).join("")),
];
const [ENTRY, JOB, UNUSED] = Object.values(FILES).map(measure);

function filesWith(pattern, files) {
  const codeOf = (path) =>
    fs.readFileSync(join(CHECKOUT, path), "utf8").replace(/^\s*(\/\/|\/\*\*|\* ).*/gm, "");
  const paths = fs.globSync(files, { cwd: CHECKOUT });
  return paths.filter((path) => pattern.test(codeOf(path))).toSorted();
}

describe("the ways into the parser", () => {
  const NATIVE = "native/**/*.{cc,h}";
  const SOURCE = "src/**/*.ts";

  it("only compile.cc calls V8's compiler", () => {
    const compiler = /ScriptCompiler|\w::Compile|RunScript|napi_run_script|\bWasm[A-Z]/;
    assert.deepEqual(filesWith(compiler, NATIVE), ["native/seal/compile.cc"]);
  });

  it("only the engine calls compile.cc", () => {
    assert.deepEqual(filesWith(/\bCompile(Sealed|Text|OwnScript)\b/, NATIVE), [
      "native/engine.cc",
      "native/seal/compile.cc",
      "native/seal/compile.h",
    ]);
  });

  it("nothing calls a function of isolated-vm's or Node's that compiles", () => {
    const compiles =
      /\b(compile(Script|Module)|createSnapshot|evalClosure|eval(Sync|Ignored))|\beval\(|(?<!grants)\.eval\b|"(node:)?vm"/;
    assert.deepEqual(filesWith(compiles, SOURCE), []);
    const witness = "test/seal/parse-witness.js";
    assert.deepEqual(filesWith(compiles, witness), [witness], "the search finds a real call");
  });

  it("only the Attester attests a parse, and only one function builds a runtime", () => {
    assert.deepEqual(filesWith(/(?<![#.])\battest\(/, SOURCE), [
      "src/seal/attestation.ts",
      "src/seal/attester.ts",
    ]);
    assert.deepEqual(filesWith(/new (Supervisor|Admission)\(/, SOURCE), [
      "src/runtime/supervisor.ts",
    ]);
    assert.deepEqual(filesWith(/\bunattested\(/, SOURCE), [
      "src/admission/admit.ts",
      "src/runtime/input-check.ts",
    ]);
  });

  it("only the library of runCode, which is for raw cells, uses the language's Function", () => {
    assert.deepEqual(filesWith(/\b(Async)?Function\(/, SOURCE), [
      "src/worker/libraries/code/dialect.ts",
      "src/worker/libraries/code/forms.ts",
    ]);
  });

  it("only src/seal uses the addon's seal", () => {
    const seal = /\.seal\b|\["seal"\]|[{,]\s*seal\s*[,}]|sealBinding/;
    assert.deepEqual(filesWith(seal, SOURCE), ["src/seal/authenticate.ts", "src/seal/binding.ts"]);
  });
});

describe("a faulty worker", () => {
  const scratch = useScratch();
  const severalFiles = () => scratch.programOf(FILES, { grants: { tools: ["act"] } });
  const inCopy = (path) => scratch.path(join("package", path));
  const WORKER = "dist/worker/main.cjs";
  const original = () => fs.readFileSync(join(CHECKOUT, WORKER), "utf8");
  let createRuntime;

  before(async () => {
    for (const part of ["package.json", "dist", "prebuilds"]) {
      fs.cpSync(join(CHECKOUT, part), inCopy(part), { recursive: true });
    }
    fs.symlinkSync(join(CHECKOUT, "node_modules"), inCopy("node_modules"));
    ({ createRuntime } = await import(inCopy("dist/index.js")));
  });

  async function runWith(workerCode, reference) {
    fs.writeFileSync(inCopy(WORKER), workerCode);
    let calls = 0;
    const tools = { act: () => ++calls };
    await using runtime = createRuntime({ root: scratch.root, tools, limits: { workers: 1 } });
    const result = await runtime.run(reference);
    const { category, parserInputBytes, parserInputSha256 } = result.attestation;
    const parsed = [parserInputBytes, parserInputSha256];
    return { category, parsed, texts: textsOf(result), calls };
  }

  const failed = (parsed) => ({ category: "host_failure", parsed, texts: [], calls: 0 });
  const SUCCEEDED = { category: "completed", parsed: measure(PINNED), texts: ["pinned"], calls: 1 };
  const PROGRAM_SUCCEEDED = { ...SUCCEEDED, parsed: together([ENTRY, JOB, UNUSED]) };

  describe("that is real", () => {
    /** Each edit is to the worker's copy of src/seal/authenticate.ts or src/worker/cells.ts. */
    function edited(from, to) {
      assert.equal(original().split(from).length, 2, `the worker must hold ${from} once`);
      return original().replace(from, () => to);
    }

    it("runs the program while it has no fault", async () => {
      assert.deepEqual(await runWith(original(), scratch.program("a.mjs", PINNED)), SUCCEEDED);
    });

    for (const [name, tail] of [
      ["ASCII", ""],
      ["other text", "// é😀"],
    ]) {
      it(`skips the digest check of ${name}`, async () => {
        const reference = scratch.program("a.mjs", PINNED + tail);
        scratch.write("a.mjs", FORGED + tail);
        const worker = edited("!== expected.sha256", "=== null");
        assert.deepEqual(await runWith(worker, reference), failed(measure(FORGED + tail)));
      });
    }

    it("runs a program of several files while it has no fault", async () => {
      assert.deepEqual(await runWith(original(), severalFiles()), PROGRAM_SUCCEEDED);
    });

    for (const [path, forged, index] of [
      ["job.mjs", FORGED, 1],
      ["unused.mjs", "// forged", 2],
    ]) {
      it(`skips the digest check of a program's ${path}`, async () => {
        const program = severalFiles();
        scratch.write(path, forged);
        const { parsed, ...rest } = await runWith(
          edited("!== expected.sha256", "=== null"),
          program,
        );
        // The worker is killed at the false report, and may have sent the next one by then.
        const upToForged = [ENTRY, JOB].slice(0, index).concat([measure(forged)]);
        const isWhole = parsed[0] !== together(upToForged)[0];
        const expected = together(isWhole ? [...upToForged, UNUSED] : upToForged);
        assert.deepEqual({ parsed, ...rest }, failed(expected));
      });
    }

    it("leaves a program's last file out", async () => {
      const worker = edited("sources.entries()", "sources.slice(0, -1).entries()");
      assert.deepEqual(await runWith(worker, severalFiles()), failed(together([ENTRY, JOB])));
    });

    it("parses its message as if it were a raw cell's", async () => {
      const worker = edited("sandbox.start([ids, ", "sandbox.start(undefined, [ids, ");
      assert.deepEqual(await runWith(worker, scratch.program("a.mjs", PINNED)), failed(NOTHING));
    });

    it("skips the UTF-8 check", async () => {
      const reference = scratch.program("a.mjs", Buffer.from(`${PINNED}// é`, "latin1"));
      const worker = edited('return refuse("encoding")', "");
      assert.deepEqual(await runWith(worker, reference), failed(measure(`${PINNED}// \ufffd`)));
    });

    for (const [name, id] of [
      ["text in place of an id", JSON.stringify(FORGED)],
      ["an id of no buffer", "read.sealedId + 1"],
    ]) {
      it(`passes ${name}`, async () => {
        const worker = edited("sealedId: read.sealedId", `sealedId: ${id}`);
        assert.deepEqual(await runWith(worker, scratch.program("a.mjs", PINNED)), failed(NOTHING));
      });
    }
  });

  describe("that is a stand-in", () => {
    const report = (parsed) => [FromWorker.parsing, ...parsed];
    const ended = (category) => [FromWorker.ended, CATEGORIES.indexOf(category)];
    const [pinned, forged] = [measure(PINNED), measure(FORGED)];
    const otherSize = [pinned[0] + 1, pinned[1]];
    const output = [FromWorker.text, 0, "pinned"];
    const call = [FromWorker.call, 0];
    const acts = [output, call, ended("completed")];

    function follow(plan, reference) {
      fs.writeFileSync(inCopy("dist/worker/plan.json"), JSON.stringify(plan));
      const worker = fs.readFileSync(join(import.meta.dirname, "stand-in-worker.cjs"));
      return runWith(worker + original(), reference);
    }

    for (const [name, plan, expected] of [
      ["is obeyed after a true report", [report(pinned), ...acts], SUCCEEDED],
      ["reports another digest", [report(forged), ...acts], failed(forged)],
      ["reports another size", [report(otherSize), ...acts], failed(otherSize)],
      ["corrects a false report", [report(forged), report(pinned), ...acts], failed(forged)],
      ["acts before a true report", [output, call, report(pinned), ...acts], failed(pinned)],
      ["contradicts a true report", [report(pinned), report(forged), ...acts], SUCCEEDED],
      ["sends output with no report", [output, ended("completed")], failed(NOTHING)],
      ["calls a tool with no report", [call, ended("completed")], failed(NOTHING)],
      ["says completed with no report", [ended("completed")], failed(NOTHING)],
      ["says runtime_error with no report", [ended("runtime_error")], failed(NOTHING)],
      ["refuses after a report", [report(pinned), ended("digest_mismatch")], failed(pinned)],
    ]) {
      it(name, async () => {
        assert.deepEqual(await follow(plan, scratch.program("a.mjs", PINNED)), expected);
      });
    }

    const all = [ENTRY, JOB, UNUSED];
    const shifted = [[ENTRY[0] + 1, ENTRY[1]], [JOB[0] - 1, JOB[1]], UNUSED];
    for (const [name, reports, rest, expected = failed(together(reports))] of [
      ["is obeyed after every true report", all, acts, PROGRAM_SUCCEEDED],
      ["reports one file too many", [...all, forged], acts, PROGRAM_SUCCEEDED],
      ["reports the files out of order", [ENTRY, UNUSED, JOB], acts],
      ["reports one file twice", [ENTRY, JOB, JOB], acts],
      ["reports a wrong middle file", [ENTRY, forged, UNUSED], acts],
      ["reports a wrong last file", [ENTRY, JOB, forged], acts],
      ["reports wrong sizes with the right sum", shifted, acts],
      ["acts after too few reports", [ENTRY, JOB], acts],
      [
        "acts before the last report",
        [ENTRY, JOB],
        [output, call, report(UNUSED), ...acts],
        failed(together(all)),
      ],
      ["says completed after too few reports", [ENTRY, JOB], [ended("completed")]],
      ["says runtime_error after too few reports", [ENTRY], [ended("runtime_error")]],
      ["refuses after the first report", [ENTRY], [ended("digest_mismatch")]],
      [
        "is believed about a syntax error in the second file",
        [ENTRY, JOB],
        [ended("syntax_error")],
        { ...failed(together([ENTRY, JOB])), category: "syntax_error" },
      ],
    ]) {
      it(`${name}, for a program`, async () => {
        const plan = reports.map(report).concat(rest);
        assert.deepEqual(await follow(plan, severalFiles()), expected);
      });
    }
  });

  it("cannot replace its first report in the attester", () => {
    const attester = new Attester(JSON.stringify(scratch.program("a.mjs", PINNED)), Infinity);
    for (const [byteCount, digest] of [measure(FORGED), measure(PINNED)]) {
      attester.report({ byteCount, sha256: digest });
    }
    assert.equal(attester.isProven, false);
    // A cell that is being stopped still takes the output that the gate lets through.
    assert.equal(attester.screen({ kind: FromWorker.text, number: 0, text: "forged" }), false);
    assert.equal(attester.conclude("completed", 0).parserInputSha256, sha256(FORGED));
  });

  it("cannot make up for a false report with true ones in the attester", () => {
    const attester = new Attester(JSON.stringify(severalFiles()), Infinity);
    for (const [byteCount, digest] of [ENTRY, measure(FORGED), UNUSED]) {
      attester.report({ byteCount, sha256: digest });
    }
    assert.equal(attester.isProven, false);
  });
});
