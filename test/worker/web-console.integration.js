import assert from "node:assert/strict";
import { Console } from "node:console";
import { Writable } from "node:stream";
import * as fc from "fast-check";
import { inNode, sample, useWebCell, valueSource } from "./web-oracle.js";

function linesOfNode(statements) {
  const lines = [];
  const write = (chunk, _encoding, done) => (lines.push(String(chunk).slice(0, -1)), done());
  inNode(`(console) => { ${statements} }`)(new Console(new Writable({ write })));
  return lines;
}

describe("console", () => {
  const cell = useWebCell();

  async function printsAsNode(statements) {
    const { lines } = await cell.run(statements.join(";\n"));
    const expected = linesOfNode(statements.join(";\n"));
    for (const [index, line] of expected.entries()) assert.equal(lines[index], line);
    assert.equal(lines.length, expected.length);
  }
  const logsAsNode = (lists) => printsAsNode(lists.map((list) => `console.log(${list})`));

  it("prints strings and numbers as Node does", async () => {
    const word = fc.oneof(
      fc.json({ maxDepth: 0 }).filter((json) => /^["\d-]/.test(json)),
      fc.constant("-0"),
    );
    const lists = (await sample(fc.array(word, { minLength: 1 }), 200)).map((words) =>
      words.join(),
    );
    return logsAsNode(["", '""', '"100%"', ...lists.filter((list) => !list.includes("%"))]);
  });

  it("prints data as Node does", async () => logsAsNode(await sample(valueSource, 600)));

  it("fills format strings as Node does", async () => {
    const marks = fc.array(fc.constantFrom(..."%s %d %i %f %j %O %c %% %x a".split(" ")));
    const values = fc.array(
      fc.constantFrom(
        ..."1.5 -0 '0x1f' '%s' null undefined true [1,[2]] {a:{b:1}} Symbol('s') {toString:()=>'own'}".split(
          " ",
        ),
      ),
      { maxLength: 4 },
    );
    const lists = await sample(fc.tuple(marks, values), 400);
    return logsAsNode(lists.map(([parts, rest]) => [`"${parts.join("")}"`, ...rest].join()));
  });

  it("prints functions, accessors, symbols and long values as Node does", () =>
    logsAsNode([
      "function f() {}, async () => {}, function* g() {}, class A extends Map {}, class {}",
      "Object.assign(function f() {}, { a: 1 }), Object.assign([1], { a: 1 })",
      "{ get a() { throw 1 }, set b(x) {}, get c() {}, set c(x) {}, [Symbol('s')]: Symbol() }",
      "new (class List extends Array {})(2), new WeakSet(), Math, new Array(1e9)",
      "['x'.repeat(10_002), '\\ud800'], new Set(Array(150).keys())",
      "{ a: { [Symbol.for('nodejs.util.inspect.custom')]: (depth) => 'one\\n' + depth } }",
      "'%d %i %s', 1n, 2n, 3n",
      "new AbortController(), new URL('https://example.com/a?b=1#c'), new URLSearchParams()",
      "[Map, Set, Date, RegExp, ArrayBuffer, Number].map((kind) => Object.create(kind.prototype))",
    ]));

  it("prints errors as Node does", () => {
    const errors = [
      "new TypeError('bad')",
      "Object.assign(new Error('bad'), { code: 'E', name: 'Odd' })",
      "new Error('outer', { cause: new RangeError('two\\nlines') })",
      "new AggregateError([new Error('a')], 'all')",
      "new (class HttpError extends Error {})('x'), new (class Fault extends Error {})('x')",
      "{ list: [new Error('deep')] }",
    ];
    const withoutFrames = `const { stackTraceLimit } = Error; Error.stackTraceLimit = 0;
      const errors = [${errors.join()}]; Error.stackTraceLimit = stackTraceLimit`;
    return printsAsNode([withoutFrames, "for (const error of errors) console.log(error)"]);
  });

  it("has Node's groups, counters, assertions and tables", () =>
    printsAsNode([
      "console.group('a'); console.log('b\\nc'); console.group(); console.warn(1); console.groupEnd()",
      "console.groupEnd(); console.count(); console.count(); console.countReset(); console.count()",
      "console.assert(true, 'no'); console.assert(false, 'is %d', 1); console.assert(0)",
      "console.dir({ a: { b: { c: { d: {} } } } }, { depth: null })",
      "console.table([{ a: 1, b: '字' }, { a: [1], c: { x: 1, y: 2, z: 3 } }, 5]); console.table(1)",
      "console.table({ x: { a: 1, b: 2 } }, ['b']); console.table(new Map([[1, 2]])); console.table([])",
    ]));

  it("shows only the code's frames in a stack, at their own lines", async () => {
    const { logs } = await cell.runtime().runCode(`function make() { return new Error("no") }
      const error = make();
      console.error(error); console.log(error.stack); console.log("%s", error.stack);
      console.trace("here");
      return 1`);
    const stack = "Error: no\n    at make (code.js:1)\n    at eval (code.js:2)";
    assert.deepEqual(
      logs.map(({ text }) => text),
      [stack, stack, stack, "Trace: here\n    at eval (code.js:4)"],
    );
    const { lines } = await cell.run(`await new Promise((done) =>
      setTimeout(() => done(console.log(new DOMException("no", "AbortError")))))`);
    assert.match(lines[0], /^DOMException \[AbortError\]: no\n {4}at exec_main.mjs:2:\d+$/);
  });

  it("needs no library, and no built-in, for strings and numbers", async () => {
    const { lines } = await cell.run(`
      Map = Set = Symbol = Object = Array.prototype.join = undefined; console.log("a", 1)`);
    assert.deepEqual(lines, ["a 1"]);
  });

  it("prints the start of a huge array without copying it", async () => {
    const { logs } = await cell.runtime().runCode("console.log(new Uint8Array(5e7))");
    assert.match(logs[0].text, /\.\.\. 49999900 more items\n\]$/);
  });
});
