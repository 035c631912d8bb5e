import assert from "node:assert/strict";
import { connect } from "../../dist/client/index.js";
import { createRuntime } from "../../dist/index.js";
import { canonicalJson } from "../../dist/plumbing/digest.js";
import { mockFramedHost } from "../support/hosts.js";
import { linesOf } from "../support/journals.js";
import { makeKeys, openReceipt, saltedDigest, withEdit } from "../support/receipts.js";
import { sha256, useScratch, VERSION } from "../support/scratch.js";

describe("a receipt", () => {
  const scratch = useScratch();
  let keys, runtime;
  before(() => {
    keys = makeKeys(scratch, "signer");
    runtime = createRuntime({
      root: scratch.root,
      signingKey: keys.key,
      tools: { a() {}, b() {} },
    });
  });
  after(() => runtime.close());
  const statementOf = async (reference, options) =>
    openReceipt((await runtime.run(reference, { receipt: true, ...options })).receipt, keys);

  it("states the run, and names no path or owner", async () => {
    const source = 'text(load("input").z); store("input", 1);';
    const job = scratch.program("secret-name.mjs", source);
    const store = { input: { z: "é", a: [1, { c: null, b: [] }] }, y: 2, x: {} };
    const result = await runtime.run(job, { store, receipt: { nonce: "n-1" } });
    const { subject, predicate } = openReceipt(result.receipt, keys);
    const { device, inode, mode, uid } = job.identity;
    const identity = { device, inode, mode, uid };
    const canonical = {
      byteCount: job.byteCount,
      identity,
      path: job.path,
      sha256: job.sha256,
      version: VERSION,
    };
    assert.deepEqual(subject, [
      { name: "reference", digest: { sha256: sha256(JSON.stringify(canonical)) } },
      { name: "file-0", digest: { sha256: sha256(source) } },
    ]);
    assert.partialDeepStrictEqual(predicate, {
      runId: result.runId,
      nonce: "n-1",
      attestation: result.attestation,
      version: "sealrun-receipt-v2",
      effects: null,
      inputSha256: saltedDigest(result.salts.input, '{"a":[1,{"b":[],"c":null}],"z":"é"}'),
      storeSha256: saltedDigest(result.salts.store, '{"x":{},"y":2}'),
      outputSha256: saltedDigest(result.salts.output, '[{"text":"é","type":"text"}]'),
      journalSha256: null,
      isResumed: false,
    });
    assert.doesNotMatch(JSON.stringify({ subject, predicate }), /secret-name|sealrun-test|uid/);
    const unasked = await runtime.run(job, { store });
    assert.ok(!("receipt" in unasked) && !("salts" in unasked));
  });

  it("has no digest of a value that repeats in another run, and holds no salt", async () => {
    const job = scratch.program("pays.mjs", 'text(load("input").salary)');
    const secrets = [];
    for (const name of ["first", "second"]) {
      const options = { store: { input: { salary: 83500 } }, journal: scratch.path(name) };
      const { receipt, salts } = await runtime.run(job, { ...options, receipt: true });
      const statement = openReceipt(receipt, keys);
      const hidden = [...Object.values(salts), linesOf(options.journal)[0].seed];
      for (const each of hidden) assert.ok(!JSON.stringify([receipt, statement]).includes(each));
      const digests = Object.entries(statement.predicate).filter(([key]) => key.endsWith("Sha256"));
      secrets.push(...hidden, ...digests.flatMap(([, digest]) => digest ?? []));
    }
    assert.equal(new Set(secrets).size, 2 * (4 + 1 + 4));
  });

  it("lists a program's files in order, and only the tools that it was granted", async () => {
    const sources = { "m.mjs": 'import "./n.mjs"', "n.mjs": "1" };
    const { subject, predicate } = await statementOf(
      scratch.programOf(sources, { grants: { tools: ["b"] } }),
    );
    assert.deepEqual(
      subject.slice(1).map(({ digest }) => digest.sha256),
      Object.values(sources).map(sha256),
    );
    assert.deepEqual(predicate.grants.tools, ["b"]);
  });

  it("digests an input that is too deep for recursion", async () => {
    const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
    const job = scratch.program("deep.mjs", "1");
    const run = (json) => runtime.run(job, { receipt: true, store: { input: JSON.parse(json) } });
    const { receipt, salts } = await run(nested(2000));
    const { inputSha256 } = openReceipt(receipt, keys).predicate;
    assert.equal(inputSha256, saltedDigest(salts.input, nested(2000)));
    await assert.rejects(run(nested(2001)), /"input" is nested over 2000 levels deep/);
    assert.equal(canonicalJson(JSON.parse(nested(50_000))), nested(50_000));
  });

  it("has no file as a subject unless the run completed", async () => {
    const source = "throw new Error('private words')";
    const job = scratch.program("fails.mjs", source);
    for (const request of [job, { ...job, byteCount: 1 }, source]) {
      const statement = await statementOf(request);
      assert.equal(statement.subject.length, 1);
      assert.notEqual(statement.subject[0].digest.sha256, sha256(source));
      assert.doesNotMatch(JSON.stringify(statement), /private words/);
    }
  });

  it("shares its id and digest with the journal, for a run and for its resume", async () => {
    const job = scratch.program("waits.mjs", "await tools.a()");
    const journal = scratch.path("waits.journal");
    const first = (await statementOf(job, { journal, approve: () => "pause" })).predicate;
    const [start, end] = [linesOf(journal)[0], linesOf(journal).at(-1)];
    assert.deepEqual(
      [first.runId, first.journalSha256, first.isResumed],
      [start.runId, end.hash, false],
    );
    const { receipt } = await runtime.resume(journal, { receipt: true, approve: () => true });
    const lines = linesOf(journal);
    assert.partialDeepStrictEqual(openReceipt(receipt, keys).predicate, {
      runId: lines.find(({ type }) => type === "resumed").runId,
      journalSha256: lines.at(-1).hash,
      isResumed: true,
      attestation: { category: "completed" },
    });
  });

  it("is refused before anything runs if it cannot be given", async () => {
    const job = scratch.program("calls.mjs", "await tools.a()");
    await using keyless = createRuntime({ root: scratch.root });
    await assert.rejects(keyless.run(job, { receipt: true }), { code: "unavailable" });
    assert.equal(keyless.counters.parses, 0);
    await assert.rejects(runtime.runRaw("1", { receipt: true }), /only a reference/);
    for (const receipt of ["yes", { nonce: "" }, { nonce: "a b" }, { nonce: 1 }, { once: "a" }]) {
      await assert.rejects(runtime.run(job, { receipt }), TypeError);
    }
  });

  it("takes a key as editors save it, and says what is wrong with any other", async () => {
    const open = (signingKey) => createRuntime({ signingKey });
    await open(scratch.write("crlf.key", `\uFEFF${keys.pem.replaceAll("\n", "\r\n")}`)).close();
    assert.throws(() => open(keys.pub), /not an unencrypted PKCS#8/);
    assert.throws(
      () => open(makeKeys(scratch, "p384", ["ec", { namedCurve: "P-384" }]).key),
      /secp384r1/,
    );
    assert.throws(() => open(scratch.write("long.key", "a".repeat(100_000))), /too long/);
    assert.throws(() => open(keys.pem), {
      message: "give the path of the key's file, and not its text",
    });
  });

  it("is checked by the client against its request and the attestation", async () => {
    const job = scratch.program("quiet.mjs", "1");
    const options = { receipt: { nonce: "n" }, store: { input: 1 } };
    const { attestation, receipt: good, salts: own } = await runtime.run(job, options);
    async function served(receipt, asked = options, salts = own) {
      using mock = await mockFramedHost({
        versions: [VERSION, "sealrun-receipt-v2"],
        attestation,
        receipt,
        salts,
      });
      await using host = await connect(mock.target);
      return await host.run(job, asked);
    }
    const result = await served(good);
    assert.deepEqual([result.receipt, result.salts], [good, own]);
    const withField = (name, value) => withEdit(good, ({ predicate }) => (predicate[name] = value));
    const cases = {
      missing: undefined,
      malformed: { ...good, payload: "e30=" },
      subject: withEdit(good, ({ subject }) => subject.pop()),
      version: withField("version", "sealrun-receipt-v1"),
      effects: withField("effects", "unknown"),
      nonce: withField("nonce", "m"),
      attestation: withField("attestation", { ...attestation, durationMs: 1e6 }),
      inputSha256: withField("inputSha256", null),
      storeSha256: withField("storeSha256", sha256("")),
      outputSha256: withField("outputSha256", sha256("")),
    };
    for (const [fault, receipt] of Object.entries(cases)) {
      await assert.rejects(served(receipt), {
        code: "outcome_unknown",
        message: RegExp(`receipt.* ${fault}`),
      });
    }
    await assert.rejects(served(good, {}), /out of place/);
    await assert.rejects(served(good, { ...options, store: { input: 2 } }), /inputSha256/);
    for (const name of ["input", "store", "output"]) {
      const withSalt = (salt) => served(good, options, { ...own, [name]: salt });
      await assert.rejects(withSalt("0".repeat(32)), RegExp(`${name}Sha256`));
      await assert.rejects(withSalt(""), /malformed/);
    }
    await assert.rejects(served(good, options, null), /malformed/);
  });
});
