// A program's digest, and programs at and past the limits of the format.
import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { programDigest } from "../../dist/seal/program.js";
import { parseReference } from "../../dist/seal/reference.js";
import { textsOf } from "../support/processes.js";
import { PROGRAM_VERSION, sha256, useScratch } from "../support/scratch.js";

const FILES = `"files":[{"byteCount":1,"path":"a","sha256":"${sha256("1")}"}]`;
const GRANTS = '"grants":{"tools":[]}';
const textWith = (...members) => `{${members.join()},"name":"job","version":"${PROGRAM_VERSION}"}`;
const withInput = (input) => textWith(FILES, GRANTS, `"input":${input}`);
const digestOf = (text) => programDigest(parseReference(text));

describe("a program's digest", () => {
  for (const [name, written, canonical] of [
    [
      "values (3.2.2)",
      String.raw`{
        "numbers": [333333333.33333329, 1E30, 4.50, 2e-3, 0.000000000000000000000000001],
        "string": "\u20ac$\u000F\u000aA'\u0042\u0022\u005c\\\"\/",
        "literals": [null, true, false]
      }`,
      `{"literals":[null,true,false],"numbers":[333333333.3333333,1e+30,4.5,0.002,1e-27],"string":"€` +
        String.raw`$\u000f\nA'B\"\\\\\"/"}`,
    ],
    [
      "sorting (3.2.3)",
      String.raw`{"\u20ac":5, "\r":1, "\ufb33":7, "1":2, "\ud83d\ude00":6, "\u0080":3, "\u00f6":4}`,
      '{"\\r":1,"1":2,"\u0080":3,"\u00f6":4,"\u20ac":5,"\ud83d\ude00":6,"\ufb33":7}',
    ],
  ]) {
    it(`follows RFC 8785's example of ${name}`, () => {
      // `parseReference` would refuse the example's first number, which a double cannot hold.
      assert.equal(programDigest(JSON.parse(withInput(written))), sha256(withInput(canonical)));
    });
  }

  it("sorts keys that look like numbers as text, keeps __proto__, and writes -0 as 0", () => {
    assert.equal(
      digestOf(withInput('{"__proto__":{"b":1,"a":2},"9":-0,"10":1.0}')),
      sha256(withInput('{"10":1,"9":0,"__proto__":{"a":2,"b":1}}')),
    );
  });

  it("leaves out the approvals and the layout", () => {
    const saved = textWith(GRANTS, '"approvals":[{"by":"a","signature":"b"}]', FILES);
    const digest = digestOf(`\ufeff${saved.replaceAll(",", " ,\r\n")}`);
    assert.equal(digest, sha256(textWith(FILES, GRANTS)));
  });
});

describe("a hostile program of 1 MiB", () => {
  const ROOM = 2 ** 20 - 400;
  const fill = (unit, length = ROOM) => unit.repeat(length / unit.length);
  const repeats = (length) => `{${fill('"a":0,', length)}"a":0}`;
  const keys = () => Array.from({ length: ROOM / 11 }, (_, index) => `"k${index}":0`).join();

  function refuse(text, message) {
    const before = process.threadCpuUsage();
    assert.throws(() => parseReference(text), { code: "invalid_request", message });
    const { user, system } = process.threadCpuUsage(before);
    return (user + system) / 1000;
  }

  for (const [name, makeText, message] of [
    ["one byte too many", () => withInput("{}").padEnd(2 ** 20 + 1), /longer than 1048576 bytes/],
    ["open brackets", () => withInput(fill("[")), /nested too deeply/],
    ["empty files", () => textWith(`"files":[${fill("{},")}{}]`), /"files.0.path" is missing/],
    ["bad tools", () => textWith(FILES, `"grants":{"tools":[${fill("0,")}0]}`), /must be text/],
    ["bad imports", () => textWith(FILES, GRANTS, `"imports":{${keys()}}`), /must be text/],
    [
      "repeats beneath a long key",
      () => withInput(`{"${fill("k", ROOM / 2)}":${repeats(ROOM / 2)}}`),
      /is given twice/,
    ],
    [
      "repeats deep down",
      () => withInput(fill("[", 2000) + repeats(ROOM - 4000) + fill("]", 2000)),
      /nested too deeply/,
    ],
    [
      "__proto__ deep down",
      () =>
        withInput(`${fill("[", 2000)}${fill('{"__proto__":0},', ROOM - 4000)}0${fill("]", 2000)}`),
      /must be an object/,
    ],
    ["a long number", () => withInput(`{"a":1.${fill("0")}1}`), /cannot hold the number/],
  ]) {
    it(`is refused within a second of CPU time: ${name}`, () => {
      assert.ok(refuse(makeText(), message) < 1000);
    });
  }
});

describe("a program of 1,024 files", function () {
  this.timeout(60_000);
  const scratch = useScratch();
  const COUNT = 1024;

  async function run(sourceOf) {
    const entries = Array.from({ length: COUNT }, (_, n) => [`f${n}.mjs`, sourceOf(n)]);
    await using runtime = createRuntime({ root: scratch.root });
    const result = await runtime.run(scratch.programOf(Object.fromEntries(entries)));
    const digests = entries.map(([, source]) => `${sha256(source)}\n`).join("");
    assert.equal(result.attestation.parserInputSha256, sha256(digests));
    return [result.attestation.category, textsOf(result)];
  }

  const importOf = (n) => `import "./f${n % COUNT}.mjs";`;
  const lastFirst = Array.from({ length: COUNT }, (_, n) => String(COUNT - 1 - n));

  it("runs as a chain of imports", async () => {
    const outcome = await run((n) => `${n < COUNT - 1 ? importOf(n + 1) : ""} text(${n});`);
    assert.deepEqual(outcome, ["completed", lastFirst]);
  });

  it("runs as a cycle in which each file awaits", async () => {
    const outcome = await run((n) => `${importOf(n + 1)} await 0; text(${n});`);
    assert.deepEqual(outcome, ["completed", lastFirst]);
  });

  it("is a syntax error as a cycle of re-exports", async () => {
    const outcome = await run((n) => `export { a } from "./f${(n + 1) % COUNT}.mjs"; text(1);`);
    assert.deepEqual(outcome, ["syntax_error", []]);
  });
});
