import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { CATEGORIES, REFUSALS } from "../../dist/contract/categories.js";
import { LimitsSchema } from "../../dist/contract/limits.js";
import { attest } from "../../dist/seal/attestation.js";
import { referenceIn } from "../../dist/seal/reference.js";
import { compileSchema } from "../support/schemas.js";
import { PROGRAM_VERSION, sha256, useScratch, VERSION } from "../support/scratch.js";

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
const number = fc.constantFrom(-1, 0, 1, 1.5, 2 ** 32 - 1, 2 ** 32, 2 ** 53 - 1, 2 ** 53);

/** `place` puts a value in a reference. Some of the values must be taken, and some refused. */
async function assertAgreement(isValid, values, place, numRuns = 1000) {
  const other = fc.constantFrom(undefined, null, true, 1, "1", [], {});
  const verdicts = new Set();
  const agrees = (value) => {
    const text = JSON.stringify(place(value));
    const isParsed = referenceIn(text) !== undefined;
    verdicts.add(isParsed);
    assert.equal(isValid(JSON.parse(text)), isParsed);
  };
  await fc.assert(fc.property(fc.oneof(values, other), agrees), { seed: 1, numRuns });
  assert.equal(verdicts.size, 2);
}

describe("the reference's JSON Schema", () => {
  const identity = { uid: 0, mode: "0644", device: "1", inode: "2" };
  const valid = { version: VERSION, path: "a/b.mjs", byteCount: 1, sha256: sha256(""), identity };
  const uint64 = fc.oneof(
    textOf("0", "1", "-", "\n"),
    fc
      .tuple(fc.bigInt(-9n, 9n), fc.bigInt(0n, 19n))
      .map(([digit, place]) => String(2n ** 64n + digit * 10n ** place)),
  );
  const atTop = (name, value) => ({ ...valid, [name]: value });
  const inIdentity = (name, value) => ({ ...valid, identity: { ...identity, [name]: value } });
  let isValid;
  before(() => (isValid = compileSchema("reference")));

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
    it(`agrees with the parser on ${name}`, () => {
      return assertAgreement(isValid, values, (value) => place(name, value));
    });
  }
});

describe("the program's JSON Schema", () => {
  const file = { path: "a.mjs", byteCount: 1, sha256: sha256("") };
  const approval = { by: "release", signature: "" };
  const valid = { version: PROGRAM_VERSION, name: "job", files: [file], grants: { tools: [] } };
  const atTop = (name, value) => ({ ...valid, [name]: value });
  const inFile = (name, value) => atTop("files", [{ ...file, [name]: value }]);
  const inGrants = (name, value) => atTop("grants", { tools: [], [name]: value });
  const inLimits = (name, value) => inGrants("limits", { [name]: value });
  const inApproval = (name, value) => atTop("approvals", [{ ...approval, [name]: value }]);

  const listsOf = (make, ...lengths) =>
    fc.constantFrom(...lengths).map((length) => Array.from({ length }, (_, index) => make(index)));
  const label = fc.oneof(
    textOf("a", " ", "\n", "\x1f", "\x7f", "\x9f", "\xa0"),
    fc.constantFrom("😀".repeat(256), "a".repeat(257)),
  );
  const specifier = fc.oneof(
    textOf("a", ".", "/", "@", "\n"),
    fc.constantFrom("__proto__", "prototype", "constructor", "toString"),
  );
  const limit = fc
    .tuple(
      fc.constantFrom(1, 16, 2 ** 16, 2 ** 28, 2 ** 31, 2 ** 53 - 1),
      fc.constantFrom(-1, 0, 0.5, 1),
    )
    .map(([edge, step]) => edge + step);
  const time = fc.constantFrom(
    "23:59:59Z",
    "24:00:00Z",
    "00:60:00Z",
    "00:00:60Z",
    "00:00Z",
    "00:00:00",
    "00:00:00+00:00",
    "00:00:00.Z",
    "00:00:00.123456789Z",
    "00:00:00.1234567890Z",
    "00:00:00Z\n",
  );
  let isValid;
  before(() => (isValid = compileSchema("program")));

  for (const [place, name, values, runs = 300] of [
    [atTop, "version", fc.constantFrom(PROGRAM_VERSION, VERSION)],
    [atTop, "name", label],
    [atTop, "description", textOf("a", "\n")],
    [atTop, "files", listsOf((index) => ({ ...file, path: `${index}` }), 1, 1024, 1025), 30],
    [
      atTop,
      "imports",
      fc
        .tuple(specifier, fc.constantFrom(file.path, "", 1))
        .map(([key, path]) => ({ [key]: path })),
    ],
    [atTop, "globals", fc.constantFrom("codex", "web", "node")],
    [atTop, "input", fc.constant({ type: "object" })],
    [atTop, "grants", fc.constant(valid.grants)],
    [atTop, "approvals", listsOf(() => approval, 1, 16, 17)],
    [atTop, "identity", fc.constant("host-policy")],
    [inFile, "path", textOf("a", "é", ".", "/", "\\", "\0", "\n")],
    [inFile, "byteCount", number],
    [inFile, "sha256", textOf("a", "A", "g", "\n").map((end) => "0".repeat(63) + end)],
    [inFile, "identity", fc.constant("host-policy")],
    [inGrants, "tools", fc.array(fc.oneof(label, number), { maxLength: 2 })],
    [
      inGrants,
      "sandbox",
      fc.constantFrom("read-only", "workspace-write", "danger-full-access", "any", "none"),
    ],
    [inGrants, "limits", fc.constant({ timers: 1 })],
    [inGrants, "eval", fc.boolean()],
    [inGrants, "network", fc.boolean()],
    ...Object.keys(LimitsSchema.entries).map((key) => [inLimits, key, limit]),
    [inApproval, "by", label],
    [inApproval, "expires", time.map((each) => `2030-01-31T${each}`)],
    [inApproval, "signature", textOf("a", "\n")],
    [inApproval, "key", fc.constant("a")],
  ]) {
    it(`agrees with the parser on ${name} (${place.name})`, () => {
      return assertAgreement(isValid, values, (value) => place(name, value), runs);
    });
  }

  it("agrees with the parser on which days exist", () => {
    const pad = (value) => String(value).padStart(2, "0");
    const days = [1900, 2000, 2023, 2024, 2036, 2100].map((year) => `${year}-02-29`);
    for (let month = 0; month <= 13; month++) {
      for (let day = 0; day <= 32; day++) days.push(`2030-${pad(month)}-${pad(day)}`);
    }
    const programs = days.map((day) => inApproval("expires", `${day}T00:00:00Z`));
    const parsed = programs.filter((program) => referenceIn(JSON.stringify(program)));
    assert.deepEqual(
      programs.filter((program) => isValid(program)),
      parsed,
    );
    assert.equal(parsed.length, 365 + 3);
  });
});

describe("the attestation's JSON Schema", () => {
  const scratch = useScratch();
  const input = { byteCount: 1, sha256: sha256("1") };
  let isValid;
  before(() => (isValid = compileSchema("attestation")));

  it("takes what real runs attest", async () => {
    await using runtime = createRuntime({ root: scratch.root });
    for (const [category, reference, options] of [
      ["completed", scratch.program("a.mjs", "1")],
      ["syntax_error", scratch.program("b.mjs", "(")],
      ["runtime_error", scratch.program("c.mjs", "throw 1")],
      ["cancelled", scratch.program("d.mjs", "1"), { signal: AbortSignal.abort() }],
      ["digest_mismatch", { ...scratch.program("e.mjs", "2"), sha256: input.sha256 }],
      ["invalid_request", "{"],
      ["completed", scratch.programOf({ "f.mjs": "1", "g.mjs": "2" })],
      ["syntax_error", scratch.programOf({ "h.mjs": "(", "i.mjs": "2" })],
      ["policy_refused", scratch.programOf({ "j.mjs": "1" }, { grants: { tools: ["absent"] } })],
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
