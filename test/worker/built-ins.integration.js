// The built-ins that sealrun adds or replaces, against implementations that are not ours.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createContext, runInContext } from "node:vm";
import { buildSync } from "esbuild";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { CHECKOUT, textsOf } from "../support/processes.js";

const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 1, numRuns });

const bundle = (contents) =>
  buildSync({ stdin: { contents, resolveDir: CHECKOUT }, bundle: true, write: false })
    .outputFiles[0].text;

/** What each call returns or throws, and what it leaves in an array of the given size. */
function decodeAll(cases) {
  const attempt = (call) => {
    try {
      return call();
    } catch (error) {
      return error.name;
    }
  };
  return cases.map(([format, input, size, options]) => {
    const around = new Uint8Array(size + 2).fill(7);
    const made = attempt(() => {
      const bytes = Uint8Array[`from${format}`](input, options);
      return [bytes.buffer.byteLength, ...bytes];
    });
    const set = attempt(() => around.subarray(1, -1)[`setFrom${format}`](input, options));
    return { made, set, around: [...around] };
  });
}

function misuse() {
  const bytes = new Uint8Array(4);
  const detached = new Uint8Array(4);
  detached.buffer.transfer();
  const receivers = [bytes, detached, new Int8Array(4), new Uint8ClampedArray(4), [], null];
  const options = [undefined, null, "base64", () => {}, { alphabet: "x" }, { alphabet: null }];
  options.push({ alphabet: Object("base64") }, { lastChunkHandling: "x" }, { omitPadding: 1 });
  const calls = options.flatMap((option) => [
    ...["AAAA", Object("AAAA"), 1234, undefined].flatMap((input) => [
      () => Uint8Array.fromHex(input),
      () => Uint8Array.fromBase64(input, option),
      ...receivers.flatMap((self) => [
        () => bytes.setFromHex.call(self, input),
        () => bytes.setFromBase64.call(self, input, option),
      ]),
    ]),
    ...receivers.flatMap((self) => [
      () => bytes.toHex.call(self),
      () => bytes.toBase64.call(self, option),
    ]),
  ]);
  return calls.map((call) => {
    try {
      return call();
    } catch (error) {
      return error.name;
    }
  });
}

describe("built-ins", () => {
  let runtime;
  before(() => (runtime = createRuntime()));
  after(() => runtime.close());

  const callOf = (program, input) => `JSON.stringify((${program})(${JSON.stringify(input)}))`;

  async function inCell(program, input, prelude = "") {
    const result = await runtime.runRaw(`${prelude}; text(${callOf(program, input)})`);
    assert.equal(result.category, "completed", result.error);
    return JSON.parse(textsOf(result)[0]);
  }

  function inCoreJs(program, input) {
    const context = createContext({ structuredClone });
    const methods = ["from-hex", "from-base64", "to-hex", "to-base64"];
    const imports = [...methods, "set-from-hex", "set-from-base64"].map(
      (name) => `import "core-js/modules/es.uint8-array.${name}.js";`,
    );
    runInContext(bundle(imports.join("")), context);
    return JSON.parse(runInContext(callOf(program, input), context));
  }

  it("encodes bytes as Buffer does, and decodes them again", async () => {
    const arrays = [
      ...(await sample(fc.uint8Array({ maxLength: 40 }), 500)),
      ...(await sample(fc.uint8Array({ minLength: 6140, maxLength: 13_000, size: "max" }), 6)),
    ].map((bytes) => [...bytes]);
    const encodeAll = (all) =>
      all.map((array) => {
        const bytes = new Uint8Array([0, ...array]).subarray(1);
        const url = { alphabet: "base64url", omitPadding: true };
        const texts = [bytes.toHex(), bytes.toBase64(), bytes.toBase64(url)];
        const decoded = [
          Uint8Array.fromHex(texts[0]),
          Uint8Array.fromBase64(texts[1]),
          Uint8Array.fromBase64(texts[2], url),
        ];
        return [...texts, ...decoded.map(String)];
      });
    const expected = arrays.map((array) => [
      ...["hex", "base64", "base64url"].map((format) => Buffer.from(array).toString(format)),
      ...Array(3).fill(String(array)),
    ]);
    assert.deepEqual(await inCell(encodeAll, arrays), expected);
  });

  it("decodes doubtful text as core-js does", async () => {
    const textOf = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });
    const size = fc.nat(9);
    const options = fc.record({
      alphabet: fc.constantFrom("base64", "base64url"),
      lastChunkHandling: fc.constantFrom("loose", "strict", "stop-before-partial"),
    });
    const base64 = fc
      .tuple(
        textOf([..."AAAQQgz9/+-_ \n".split(""), "Zm9v", "Zm9v", "\t\f\r"]),
        fc.constantFrom("", "", "=", "==", "= = ", "===", "=A", "\v", "\u0141", "\u00a0"),
      )
      .map((parts) => parts.join(""));
    const hex = textOf([..."09afAF".split(""), "c3", "7E", "00", "ff", "g", " ", "\u0141"]);
    const cases = [
      ...(await sample(fc.tuple(fc.constant("Base64"), base64, size, options), 10_000)),
      ...(await sample(fc.tuple(fc.constant("Hex"), hex, size), 2000)),
    ];
    const expected = inCoreJs(decodeAll, cases);
    for (const [index, actual] of (await inCell(decodeAll, cases)).entries()) {
      assert.deepEqual([cases[index], actual], [cases[index], expected[index]]);
    }
  });

  it("refuses the receivers, inputs and options that core-js refuses", async () => {
    assert.deepEqual(await inCell(misuse), inCoreJs(misuse));
  });

  it("encodes megabytes, whatever the program has replaced", async () => {
    const program = () => {
      const bytes = new Uint8Array(3e6).map((_, index) => index % 251);
      /* oxlint-disable no-extend-native -- this runs in the cell */
      const broken = { get: () => exit(), set: () => exit() };
      Object.defineProperty(Object.getPrototypeOf(Uint8Array.prototype), "length", broken);
      Object.defineProperty(Object.prototype, "alphabet", broken);
      String.fromCharCode = String.prototype.charCodeAt = Reflect.apply = undefined;
      return Uint8Array.fromBase64(Uint8Array.fromHex(bytes.toHex()).toBase64()).toBase64();
    };
    const expected = Buffer.from(new Uint8Array(3e6).map((_, index) => index % 251));
    assert.ok((await inCell(program)) === expected.toString("base64"));
  });

  it("gives @noble/hashes the SHA-256 that Node computes", async () => {
    const noble = bundle(`import { sha256 } from "@noble/hashes/sha2.js";
      import { bytesToHex, hexToBytes } from "@noble/hashes/utils.js";
      globalThis.digest = (hex) => bytesToHex(sha256(hexToBytes(hex)));`);
    const inputs = (await sample(fc.uint8Array(), 50)).map((bytes) =>
      Buffer.from(bytes).toString("hex"),
    );
    assert.deepEqual(
      await inCell((all) => all.map(globalThis.digest), inputs, noble),
      inputs.map((hex) => createHash("sha256").update(hex, "hex").digest("hex")),
    );
  });

  it("has a FinalizationRegistry that answers as Node's does", async () => {
    const program = (steps) => {
      class Registry extends FinalizationRegistry {}
      const registry = new Registry(() => {});
      const values = [{}, {}, () => {}, Symbol("a"), Symbol.for("b"), 1, undefined];
      const calls = {
        register: (...args) => registry.register(...args),
        unregister: (token) => registry.unregister(token),
        construct: (callback) => new FinalizationRegistry(callback).constructor.name,
        call: (callback) => FinalizationRegistry(callback),
      };
      return steps.map(([name, ...picks]) => {
        try {
          return String(calls[name](...picks.map((pick) => values[pick])));
        } catch (error) {
          return error.name;
        }
      });
    };
    const name = fc.constantFrom("register", "unregister", "construct", "call");
    const steps = await sample(fc.tuple(name, fc.nat(6), fc.nat(6), fc.nat(6)), 1000);
    assert.deepEqual(await inCell(program, steps), program(steps));
  });
});
