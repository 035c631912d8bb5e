// `Buffer` in a cell, against Node's own. Each case is an expression that runs in both.
import assert from "node:assert/strict";
import { format } from "node:util";
import * as fc from "fast-check";
import { inNode, sample, useWebCell } from "./web-oracle.js";

const oneOf = (words) => fc.constantFrom(...words.split(" "));
const quoted = (arbitrary) => arbitrary.map((value) => JSON.stringify(value));
const mostly = (arbitrary, rare) => fc.oneof({ arbitrary, weight: 7 }, rare);
const textFrom = (words, maxLength) =>
  quoted(fc.string({ unit: oneOf(words), maxLength, size: "max" }));

/** A tagged template that makes source text, with a sample of each arbitrary in its place. */
const source = (strings, ...parts) =>
  fc.tuple(...parts).map((values) => String.raw({ raw: strings }, ...values));
/** A list of arguments, of which the last few may be left out. */
const some = (...parts) =>
  fc
    .tuple(fc.nat(2 * parts.length), ...parts)
    .map(([count, ...values]) => values.slice(0, count).join());

const ENCODINGS = "utf8 UTF-8 utf16le ucs-2 latin1 binary ascii hex base64 base64url";
const encoding = mostly(quoted(oneOf(ENCODINGS)), oneOf('undefined null "" "utf7" 1'));
const text = fc.oneof(
  textFrom("a b é ÿ € 😀 \ud83d \ude00 \ufeff \0 \x7f", 8),
  textFrom("Q U J D w 9 + / - _ Q U J D = == \n \t ! ŕ Ľ é", 14),
  textFrom("0 1 9 a F c 0 1 9 a F c g š", 10),
);
const byte = fc.oneof(
  fc.nat(255),
  oneOf("0 97 128 143 144 159 160 187 191 192 194 216 220 224 237 239 240 244 245"),
);
const list = (item, maxLength) =>
  fc.array(item, { maxLength, size: "max" }).map((all) => `[${all}]`);
/** Half of them start partway into their memory. */
const bufferOf = (items) => source`Buffer.from(${items}).subarray(${fc.nat(1)})`;
const buffer = bufferOf(list(byte, 16));
const odd = oneOf('undefined null -1 -3 -99 99 1.5 -0.5 NaN Infinity -Infinity "2" true {}');
const offset = mostly(fc.nat(8), odd);
const bytes = mostly(
  fc.oneof(buffer, source`new Uint8Array(${list(byte, 4)})`),
  fc.oneof(odd, text),
);
const methodsLike = (pattern) =>
  fc.constantFrom(...Object.keys(Buffer.prototype).filter((name) => pattern.test(name)));
const edge = source`${oneOf("+ -")}(2 ** ${oneOf("7 8 15 16 23 24 31 32 39 40 47 48")}) - ${fc.nat(1)}`;
const number = fc.oneof(fc.integer({ min: -200, max: 300 }), fc.integer(), edge, odd);
const bigInteger = mostly(
  source`${fc.bigInt(-(2n ** 63n), 2n ** 64n)}n`,
  source`${oneOf("0n -(2n**63n) 2n**63n 2n**64n")} - ${fc.nat(1)}n`,
);

/** The result of a call, and the Buffer afterwards. */
const call = (method, args, self = buffer) => source`((b) => [b.${method}(${args}), b])(${self})`;

const fewBytes = (maxLength) => list(oneOf("0 97 97 98 233"), maxLength);
/** Releases of Node round an odd offset into UTF-16 in different ways. */
const evenOffset = mostly(
  fc.integer({ min: -8, max: 8 }).map((units) => 2 * units),
  oneOf("undefined null NaN Infinity -Infinity"),
);
const search = oneOf("indexOf lastIndexOf includes");
// Node 24 aborts when it searches UTF-8 for a lone surrogate.
const needle = fc.oneof(
  textFrom("a a b é \0", 2),
  bufferOf(fewBytes(3)),
  oneOf("97 353 -159 0.5 null"),
);
const narrow = oneOf('undefined "utf8" "latin1" "hex" "base64" "utf7"');

const CASES = {
  "encodes text": source`Buffer.from(${text}, ${encoding})`,
  "measures text": source`Buffer.byteLength(${mostly(text, bytes)}, ${encoding})`,
  "decodes bytes": source`${buffer}.toString(${some(encoding, offset, offset)})`,
  "decodes invalid UTF-8": source`${buffer}.toString()`,
  "views an ArrayBuffer": source`Buffer.from(new Uint8Array(${list(byte, 12)}).buffer, ${some(offset, offset)})`,
  "copies a list": source`Buffer.from(${fc.oneof(bytes, list(number, 4))})`,
  "copies a typed array": source`Buffer.copyBytesFrom(new Uint16Array(${list(number, 9)}), ${some(offset, offset)})`,
  allocates: source`Buffer.alloc(${mostly(fc.nat(9), oneOf('-1 NaN "2" null 2**53'))}, ${some(fc.oneof(text, number, bytes), encoding)})`,
  concatenates: source`Buffer.concat(${mostly(list(bytes, 3), odd)}, ${some(offset)})`,
  "writes text": call(
    oneOf("write"),
    fc.oneof(
      some(mostly(text, odd), offset, offset, encoding),
      some(text, offset, encoding),
      some(text, encoding),
    ),
  ),
  fills: call(
    oneOf("fill"),
    fc.oneof(
      some(fc.oneof(text, number, bytes), offset, offset, encoding),
      some(text, offset, encoding),
      some(text, encoding),
    ),
  ),
  copies: source`((b, to) => [b.copy(${oneOf("to to b")}, ${some(offset, offset, offset)}), b, to])(${buffer}, ${bytes})`,
  compares: fc.oneof(
    source`${bufferOf(fewBytes(9))}.compare(${bufferOf(fewBytes(9))}, ${some(offset, offset, offset, offset)})`,
    source`${bufferOf(fewBytes(2))}.equals(${mostly(bufferOf(fewBytes(2)), bytes)})`,
    source`Buffer.compare(${bytes}, ${bytes})`,
  ),
  searches: source`${bufferOf(fewBytes(14))}.${search}(${needle}, ${fc.oneof(some(offset, narrow), narrow)})`,
  "searches UTF-16": source`Buffer.from(${textFrom("a b 愀", 6)}, "ucs2").${search}(${textFrom("a b 愀", 2)}, ${evenOffset}, "ucs2")`,
  "slices without copying": source`((b) => [b.${oneOf("slice subarray")}(${some(offset, offset)}).fill(7), b])(${buffer})`,
  swaps: call(methodsLike(/^swap/), some()),
  "reads numbers": call(
    methodsLike(/^read.*(\d|t|e)([LB]E)?$/),
    source`${offset}, ${mostly(fc.nat(7), odd)}`,
  ),
  "writes numbers": call(
    methodsLike(/^write(U?[Ii]nt|Float|Double)/),
    source`${number}, ${offset}, ${mostly(fc.nat(7), odd)}`,
  ),
  "writes BigInts": call(
    methodsLike(/^writeBig/),
    source`${bigInteger}, ${mostly(fc.nat(2), odd)}`,
  ),
};

/** What an expression gives or throws, as text that tells all of its values apart. */
function outcomeOf(run) {
  const show = (value) => {
    if (value instanceof Uint8Array) return `${value.constructor.name}(${value.join()})`;
    if (Array.isArray(value)) return `[${value.map(show).join()}]`;
    if (typeof value === "string") return JSON.stringify(value);
    return Object.is(value, -0) ? "-0" : `${typeof value} ${value}`;
  };
  try {
    return show(run());
  } catch (error) {
    return `throws ${error.name} ${error.code}`;
  }
}

describe("Buffer in a cell", () => {
  const cell = useWebCell();

  for (const [name, arbitrary] of Object.entries(CASES)) {
    it(`${name} as Node does`, async () => {
      const sources = await sample(arbitrary, 1500);
      const runs = sources.map((each) => `() => ${each}`).join(",\n");
      const { texts } = await cell.run(`${outcomeOf}\ntext([${runs}].map(outcomeOf));`);
      const actual = JSON.parse(texts[0]);
      const expected = sources.map((each) => outcomeOf(() => inNode(each)));
      const answered = expected.filter((outcome) => !outcome.startsWith("throws"));
      assert.ok(answered.length > sources.length / 10, "nearly every case is refused");
      const differences = sources.flatMap((each, index) =>
        actual[index] === expected[index]
          ? []
          : `${each}\n  cell: ${actual[index]}\n  Node: ${expected[index]}`,
      );
      assert.equal(differences.length, 0, differences.slice(0, 6).join("\n"));
    });
  }

  it("is the kind of object that Node's is", () =>
    cell.agrees([
      "[Buffer.name, Buffer.of(1).constructor === Buffer, Buffer.of(1) instanceof Uint8Array]",
      "[Buffer.of(1), Uint8Array.of(1), {}, null].map(Buffer.isBuffer)",
      "['UTF8', 'ucs2', 'utf-16le', '', 'utf7', 'constructor', undefined].map(Buffer.isEncoding)",
      // Only the latest releases of Node have this one.
      "Object.keys(Buffer).filter((name) => name !== 'stringLength').sort()",
      "[Buffer.of(1, 2).map((n) => n * 2), Buffer.of(1, 2).filter((n) => n > 1), Buffer.of(1, 2).toReversed()]",
      "[new Buffer.from('a'), `${Buffer.from('é')}`, Buffer.from('é').toLocaleString()]",
      "[JSON.stringify({ a: Buffer.from('hi') }), Buffer.from(Buffer.from('hi').toJSON())]",
      "[new String('a'), { length: 2, 0: 7 }, { length: '1' }, { [Symbol.toPrimitive]: () => 'b' }, new DataView(new ArrayBuffer(1)), new Uint16Array([258])].map((each) => Buffer.from(each))",
      "((copy) => [copy.constructor.name, [...copy]])(structuredClone(Buffer.from('abc').subarray(1)))",
      "((b) => [b.utf8Write('é€', 1), b.latin1Slice(1, 3), b.hexSlice(), b.readInt8(), b.writeInt16BE(1)])(Buffer.alloc(4))",
    ]));

  it("has every method of Node's, and the old constructor", async () => {
    const { texts } = await cell.run(`text(Object.getOwnPropertyNames(Buffer.prototype));
      text([new Buffer(2), Buffer("6162", "hex"), new Buffer([99])].map(String));`);
    const missing = Object.keys(Buffer.prototype).filter(
      (name) => !JSON.parse(texts[0]).includes(name),
    );
    assert.deepEqual(missing, ["parent", "offset", "subarray"]);
    assert.deepEqual(JSON.parse(texts[1]), ["\0\0", "ab", "c"]);
  });

  it("is logged as Node logs it", async () => {
    const calls = [
      ...[0, 1, 50, 51, 52, 20_000].map((length) => `Buffer.alloc(${length}, "abc")`),
      "{ a: [Buffer.of(1), { b: { c: Buffer.of(2) } }] }",
      "Object.assign(Buffer.of(1), { name: 'a', 'b-c': [1] }), Object.assign(Buffer.of(), { a: 1 })",
      "'%s %j %O', Buffer.from('a'), Buffer.from('b'), Buffer.from('c')",
    ];
    const { lines } = await cell.run(calls.map((args) => `console.log(${args});`).join("\n"));
    assert.deepEqual(
      lines,
      calls.map((args) => format(...inNode(`[${args}]`))),
    );
  });

  it("gives zeroed memory that no other Buffer shares", async () => {
    const { texts } = await cell.run(`for (let round = 0; round < 200; round++) {
        for (const bytes of [Buffer.allocUnsafe(100), Buffer.allocUnsafeSlow(9000)]) {
          if (bytes.some((byte) => byte !== 0)) text("dirty");
          bytes.fill(255);
        }
      }
      text([Buffer.allocUnsafe(3), Buffer.from("é"), Buffer.from("QQ  ", "base64")].map((b) => b.buffer.byteLength));`);
    assert.deepEqual(texts, ["[3,2,1]"]);
  });

  it("is not loaded by the other globals, or by values that leave the cell", async () => {
    const { value, error } = await cell.runtime().runCode(`
      console.log(new URL("https://é.de/?a=é"), structuredClone(Uint8Array.of(1)), atob(btoa("a")));
      text([new TextDecoder().decode(await crypto.subtle.digest("SHA-1", new TextEncoder().encode("a")))]);
      return Object.keys(Object.getOwnPropertyDescriptor(globalThis, "Buffer"));`);
    assert.deepEqual(value, ["get", "set", "enumerable", "configurable"], error?.message);
  });

  it("converts megabytes in every encoding", () =>
    cell.agrees(
      ENCODINGS.split(" ").map(
        (
          name,
        ) => `((text) => [text.length, Buffer.from(text, "${name}").reduce((sum, byte) => (sum * 31 + byte) | 0)])(
          Buffer.alloc(2 ** 21 + 1, "aé€😀b").toString("${name}"))`,
      ),
    ));
});
