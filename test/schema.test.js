import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { CATEGORIES, REFUSALS } from "../dist/contract/categories.js";
import { attest } from "../dist/seal/attestation.js";
import { referenceIn } from "../dist/seal/reference.js";
import { sha256, useScratch, VERSION } from "./support/scratch.js";

function compile(name) {
  const url = new URL(`../schema/${name}.schema.json`, import.meta.url);
  return new Ajv2020({ strict: true }).compile(JSON.parse(readFileSync(url, "utf8")));
}

describe("the reference's JSON Schema", () => {
  const identity = { uid: 0, mode: "0644", device: "1", inode: "2" };
  const valid = { version: VERSION, path: "a/b.mjs", byteCount: 1, sha256: sha256(""), identity };
  const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  const uint64 = fc.oneof(
    textOf("0", "1", "-", "\n"),
    fc
      .tuple(fc.bigInt(-9n, 9n), fc.bigInt(0n, 19n))
      .map(([digit, place]) => String(2n ** 64n + digit * 10n ** place)),
  );
  const number = fc.constantFrom(-1, 0, 1, 1.5, 2 ** 32 - 1, 2 ** 32, 2 ** 53 - 1, 2 ** 53);
  const atTop = (name, value) => ({ ...valid, [name]: value });
  const inIdentity = (name, value) => ({ ...valid, identity: { ...identity, [name]: value } });
  let isValid;
  before(() => (isValid = compile("reference")));

  for (const [place, name, values] of [
    [atTop, "version", fc.constantFrom(VERSION, `${VERSION}0`)],
    [atTop, "path", textOf("a", "é", ".", "/", "\\", "\0", "\n")],
    [atTop, "path", fc.constantFrom("a".repeat(4096), "a".repeat(4097))],
    [atTop, "byteCount", number],
    [atTop, "sha256", textOf("a", "A", "g", "\n").map((end) => "0".repeat(63) + end)],
    [atTop, "identity", fc.constantFrom("host-policy", "any", identity)],
    [atTop, "source", fc.constant("1")],
    [inIdentity, "uid", number],
    [inIdentity, "mode", textOf("0", "7", "8")],
    [inIdentity, "device", uint64],
    [inIdentity, "inode", uint64],
    [inIdentity, "gid", number],
  ]) {
    it(`agrees with the parser on ${name}`, async () => {
      const other = fc.constantFrom(undefined, null, true, 1, "1", [], {});
      const verdicts = new Set();
      const agrees = (value) => {
        const text = JSON.stringify(place(name, value));
        const isParsed = referenceIn(text) !== undefined;
        verdicts.add(isParsed);
        assert.equal(isValid(JSON.parse(text)), isParsed);
      };
      await fc.assert(fc.property(fc.oneof(values, other), agrees), { seed: 1, numRuns: 1000 });
      assert.equal(verdicts.size, 2);
    });
  }
});

describe("the attestation's JSON Schema", () => {
  const scratch = useScratch();
  const input = { byteCount: 1, sha256: sha256("1") };
  let isValid;
  before(() => (isValid = compile("attestation")));

  it("takes what real runs attest", async () => {
    await using runtime = createRuntime({ root: scratch.root });
    for (const [category, reference, options] of [
      ["completed", scratch.program("a.mjs", "1")],
      ["syntax_error", scratch.program("b.mjs", "(")],
      ["runtime_error", scratch.program("c.mjs", "throw 1")],
      ["cancelled", scratch.program("d.mjs", "1"), { signal: AbortSignal.abort() }],
      ["digest_mismatch", { ...scratch.program("e.mjs", "2"), sha256: input.sha256 }],
      ["invalid_request", "{"],
    ]) {
      const { attestation } = await runtime.run(reference, options);
      assert.equal(attestation.category, category);
      assert.ok(isValid(attestation), JSON.stringify(isValid.errors));
    }
  });

  it("has every category, and allows no parser input with a refusal", () => {
    assert.deepEqual(isValid.schema.properties.category.enum, CATEGORIES);
    assert.deepEqual(
      CATEGORIES.filter((category) => !isValid(attest(VERSION, category, 1, [input]))),
      REFUSALS,
    );
    assert.ok(REFUSALS.every((category) => isValid(attest(VERSION, category, 1))));
  });

  it("refuses other fields and half a parse", () => {
    for (const fields of [
      { path: "a" },
      { version: "v2" },
      { durationMs: undefined },
      { parserInputBytes: 0 },
      { parserInputSha256: null },
      { parserInputBytes: 0, parserInputSha256: null },
    ]) {
      assert.ok(
        !isValid({ ...attest(VERSION, "completed", 1, [input]), ...fields }),
        JSON.stringify(fields),
      );
    }
  });
});
