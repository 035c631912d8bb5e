import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";

const FENCE = "```";

describe("runCode", () => {
  let runtime, session, written;
  const tools = {
    echo: (input) => input,
    fail: () => Promise.reject(new Error("no such order")),
    never: () => new Promise(() => {}),
    refuse: () => Promise.reject({ message: "refused" }),
    write: async (row) => (await sleep(5), written.push(row)),
    lossy: () => ({ rows: [new Map()] }),
  };
  before(() => (session = (runtime = createRuntime({ tools })).openRawSession()));
  beforeEach(() => (written = []));
  after(() => runtime.close());

  async function valueOf(code, options) {
    const { category, value, error } = await session.runCode(code, options);
    assert.equal(category, "completed", `${code}: ${error?.message}`);
    return value;
  }
  const errorOf = async (code, options) => (await session.runCode(code, options)).error;

  it("takes every form that a model writes", async () => {
    for (const code of [
      "return 3",
      "1 + 2;",
      "await tools.echo(3)",
      "const a = await 1\na + 2",
      "const a = 4\n;[a]\n  .map((n) => { return n - 1 })[0] // return 9",
      "function one() { return 1 }\n[2].map((n) => n + one())[0]",
      "function three() { return 3 }\n(() => three())()",
      "if (false) return 1\n3",
      "if (false)\n  return 1\n3",
      "/* return 1 */ const s = `return 2`; 3",
      "const o = { return: 3 }; o.return ",
      "async () => 3",
      "(async () => 3)",
      "// Adds.\nasync function main() { return 3 }",
      "function () { return 3 }",
      "export default async function () { return 3 }",
      "export const two = 2; export default () => two + 1",
      "export async function main(): Promise<number> { return 3 }",
      "async function main() { return 3 }\nmain();",
      "interface A { n: number }\nconst a = { n: 3 } as A\na!.n satisfies number",
      "return tools.echo<number>(3)",
      "const same = <T,>(x: T) => x; same<Number>(3)",
      `${FENCE}ts\r\nconst n: number = 3\r\nn\r\n${FENCE}\r\n`,
      `Here it is:\n\n${FENCE}js\nreturn 3\n${FENCE}\nThat gives three.`,
      `${FENCE}\nreturn 3${FENCE}`,
      `${FENCE}js return 3${FENCE}`,
      `${FENCE}const n = 3;\nreturn n\n${FENCE}`,
      `return 3\n${FENCE}\n`,
      `This reads src/*.js:\n${FENCE}js\nreturn 3\n${FENCE}`,
      "export default function main() { return two() + 1 }\nfunction two() { return 2 }",
      "'use strict';\nasync function main() { return 3 }",
      "try { return three() } catch {}\nfunction three() { return 3 }",
      "tools.echo<number> /* of */ (3)",
      "(await Promise.all([3].map(tools.echo)))[0]",
      `/*\n${FENCE}\nreturn 4\n${FENCE}\n*/ 3`,
    ]) {
      assert.equal(await valueOf(code), 3, code);
    }
    assert.deepEqual(await valueOf("{ a: 1 }"), { a: 1 });
    assert.equal(await valueOf("'text'"), "text");
    assert.equal(await valueOf("const a = 1"), undefined);
  });

  it("points into the model's own text", async () => {
    for (const [code, name, line, column] of [
      ["null.x", "TypeError", 1, 6],
      [`Here:\n\n${FENCE}js\n  missing()\n${FENCE}`, "ReferenceError", 4, 3],
      ["const a = 1; a.b.c", "TypeError", 1, 18],
      ["const a: any = null;\n\n  return (a as Foo).x", "TypeError", 3, 21],
      [`Try:\n${FENCE}js\nlet a\n  throw new RangeError("r")\n${FENCE}`, "RangeError", 4, 9],
      ["let a\r\nawait tools.fail()", "Error", 2, 13],
      ["let a\nreturn 1 +* 2", "SyntaxError", 2, 11],
      ["let a\nlet a", "SyntaxError", 2, 5],
      ["let a;\n a = /(/", "SyntaxError", 2, 6],
      ["1); (2", "SyntaxError", 1, 2],
    ]) {
      assert.partialDeepStrictEqual(await errorOf(code), { name, line, column }, code);
    }
    const { stack } = await errorOf("let a;\n\n\n[1].map(function h() { null.x })");
    assert.match(stack, /^TypeError: .*\n {4}at h \(code.js:4:29\)\n {4}at code.js:4:5$/);
  });

  it("has `tools` behave as a plain object does in Node, though it makes each on first use", async () => {
    const code = `const first = tools.b, seen = [first === tools.b, typeof tools.nope, typeof tools.toString];
      tools.c = 1; delete tools.a;
      seen.push(Object.keys(tools), first === tools.b, "a" in tools, tools.a, Object.isFrozen(Object.freeze(tools)));
      return JSON.stringify([seen, tools.b === first, Object.keys({ ...tools })]);`;
    const plain = () => ({ a() {}, z() {}, b() {} });
    const { value } = await runtime.runCode(code, { tools: plain() });
    // oxlint-disable-next-line typescript/no-implied-eval -- Node is the oracle
    assert.equal(value, Function("tools", code)(plain()));
  });

  it("says what to do about text that cannot run, and runs the next", async () => {
    for (const [code, category, message] of [
      [" \n", "syntax_error", /no code to run/],
      ["// nothing", "syntax_error", /no code to run/],
      ["I will list the orders first.", "syntax_error", /Send only JavaScript/],
      ["enum A { b }", "syntax_error", /enum is not supported. Use an object/],
      ["[".repeat(2 ** 19) + "]".repeat(2 ** 19), "syntax_error", /nested too deeply/],
      [`${FENCE}\n1\n${FENCE}\n${FENCE}\n2\n${FENCE}`, "syntax_error", /one block/],
      ["// main\nconst main = async () => main()", "syntax_error", /main is defined but never/],
      ["function a() {}\nfunction main() { a() }", "syntax_error", /main is defined but never/],
      ["export default () => a()\nfunction a() {}", "syntax_error", /default export last/],
      ["const a = 1, b = 2;\n{ a, b }", "syntax_error", /would be lost/],
      ["// Done.\n{ total: 1 as number }", "syntax_error", /would be lost/],
      ["try { const a = 1; a } catch {}", "syntax_error", /would be lost/],
      ["tools.echo('a', 'b')", "runtime_error", /takes one argument/],
      ["import fs from 'fs'", "syntax_error", /Use the functions of `tools`/],
      ["await import('fs')", "runtime_error", /Use the functions of `tools`/],
      ["require('fs')", "runtime_error", /Use the functions of `tools`/],
      ["await fetch('x')", "runtime_error", /Use the functions of `tools`/],
      ["tools.refuse()", "runtime_error", /^refused$/],
      ["tools.ecco()", "runtime_error", /The nearest are echo, \w+, \w+\.$/],
      ["await new Promise(() => {})", "runtime_error", /nothing can settle/],
      ["throw { status: 404 }", "runtime_error", /^\{"status":404\}$/],
      ["setTimeout(() => null.x); await tools.never()", "runtime_error", /of null/],
      ["'x'.repeat(2 ** 30)", "limit_exceeded", /Invalid string length/],
    ]) {
      const result = await session.runCode(code);
      assert.equal(result.category, category, code.slice(0, 50));
      assert.match(result.error.message, message);
      assert.equal(await valueOf("return 1"), 1);
    }
    const { error } = await runtime.runCode("await tools.never()", { limits: { timeoutMs: 500 } });
    assert.equal(error.name, "TimeoutError");
    assert.match(error.message, /500 ms, while it was waiting for tools.never/);
  });

  it("finishes the work that nobody awaited", async () => {
    const code =
      "async function main() { await tools.write(1); await tools.write(2) }\nmain(); return 0";
    assert.deepEqual([await valueOf(code), written], [0, [1, 2]]);
  });

  it("calls a default export once, whoever calls it", async () => {
    const main = "export default function main() { return tools.write(one()) }\n";
    await valueOf(`${main}function one() { return 1 }`);
    await valueOf(`${main}main()\nfunction one() { return 2 }`);
    assert.deepEqual(written, [1, 2]);
  });

  it("fails on a rejection that nobody ever handles, and on no other", async () => {
    assert.partialDeepStrictEqual(await errorOf("tools.fail(); return 1"), {
      message: "no such order",
      line: 1,
    });
    const late =
      "const p = tools.fail(); await tools.write(1); return p.catch((e) => e instanceof Error)";
    assert.equal(await valueOf(late), true);
  });

  it("carries bytes and any text", async () => {
    const code = `return tools.echo({ ["__proto__"]: [Uint8Array.of(0, 255)], text: "\\ud800\\n", at: new Date(0) })`;
    assert.deepEqual(await valueOf(code), {
      ["__proto__"]: [Uint8Array.of(0, 255)],
      text: "\ud800\n",
      at: "1970-01-01T00:00:00.000Z",
    });
    const read = () => Buffer.from("hi");
    assert.deepEqual(await valueOf("tools.read()", { tools: { read } }), Uint8Array.of(104, 105));
    assert.deepEqual(await valueOf("[new TypeError('t')]"), [{ name: "TypeError", message: "t" }]);
  });

  it("carries a Buffer as it does a Uint8Array", async () => {
    const code = `const part = Buffer.from("abc").subarray(1); let reads = 0;
      return [await tools.echo(part), JSON.stringify(part), { get reads() { return ++reads } },
        { ["__proto__"]: [1, part], part, get again() { return this.part } }, { get part() { return part } }]`;
    const part = Uint8Array.of(98, 99);
    assert.deepEqual(await valueOf(code), [
      part,
      '{"type":"Buffer","data":[98,99]}',
      { reads: 1 },
      { ["__proto__"]: [1, part], part, again: part },
      { part },
    ]);
  });

  it("makes no array of the bytes of a Buffer that it carries", async () => {
    const code = `Buffer.prototype.toJSON = () => { throw new Error("toJSON was called") };
      const bytes = Buffer.of(1); await tools.echo({ files: [bytes], bytes }); return bytes`;
    assert.deepEqual(await valueOf(code), Uint8Array.of(1));
  });

  it("names the place of a value that JSON would lose", async () => {
    for (const [code, message] of [
      ["({ a: [1, new Map()] })", /^value\.a\[1\] is a Map/],
      ["({ ok: {}, 'b c': new Set() })", /^value\["b c"\] is a Set/],
      ["[tools.echo(1)]", /^value\[0\] is a Promise.*Await it/],
      ["({ n: 1n })", /^value\.n is a BigInt/],
      ["({ mean: 0 / 0 })", /^value\.mean is NaN/],
      ["[new Map().keys()]", /^value\[0\] is a Map Iterator/],
      ["[new Float32Array(1)]", /^value\[0\] is a Float32Array/],
      ["const a = { b: {} }; a.b.c = a; return a", /^value\.b\.c is a circular reference/],
      ["tools.echo({ f() {} })", /^input\.f is a Function/],
      ["tools.lossy()", /^the tool ran, but its result\.rows\[0\] is a Map/],
      ["Array(1001).fill().reduce((inner) => [inner], 0)", /^value is nested over 1000 levels/],
      ["(() => () => 1)()", /^value is a Function/],
      ["const e = Error(); e.self = e; return e", /^value\.self is a circular reference/],
      ["store('k', { m: new Map() })", /^the stored value\.m is a Map/],
      ["store('k', [new Uint8Array(1)])", /^the stored value\[0\] is a Uint8Array/],
      ["store('k', [Buffer.of(1)])", /^the stored value\[0\] is a Uint8Array/],
      ["const a = [Buffer.of(1)]; a.push(a); return a", /^value\[1\] is a circular reference/],
    ]) {
      assert.match((await errorOf(code)).message, message);
    }
    assert.deepEqual(await valueOf("const a = {}; return [a, a]"), [{}, {}]);
  });

  it("keeps logs, output and the value apart", async () => {
    const result = await session.runCode(`console.warn("V1"); text("V2"); text("E{}"); return 3`);
    assert.partialDeepStrictEqual(result, {
      value: 3,
      logs: [{ level: "warn", text: "V1" }],
      output: [
        { type: "text", text: "V2" },
        { type: "text", text: "E{}" },
      ],
    });
  });

  it("lets no replaced built-in turn a log line into the value", async () => {
    const code = `Array.prototype.indexOf = () => "V"; console.log("7"); exit()`;
    const { value, logs } = await session.runCode(code);
    assert.deepEqual([value, logs], [undefined, [{ level: "log", text: "7" }]]);
  });

  it("gives a result, and the true value, whichever built-in the code replaces", async () => {
    const replace = `const owners = [globalThis, JSON, Reflect, ...[Object, Array, String, Number, RegExp,
        Map, Set, Function, Error, Uint8Array, ArrayBuffer].flatMap((each) => [each, each.prototype])];
      const places = owners.flatMap((owner) => Reflect.ownKeys(owner).map((key) => [owner, key]));
      const value = { bytes: [Uint8Array.of(1)], error: new TypeError("t") }, { set } = Reflect;
      for (let at = PART; at < places.length; at += 4) {
        const owner = places[at][0], key = places[at][1];
        try { if (typeof owner[key] === "function") set(owner, key, () => JUNK) } catch {}
      }`;
    const value = { bytes: [Uint8Array.of(1)], error: { name: "TypeError", message: "t" } };
    for (const junk of ['"x"', "({ toJSON: () => 7 })", "undefined"]) {
      for (const part of [0, 1, 2, 3]) {
        const code = replace.replace("PART", part).replace("JUNK", junk);
        assert.deepEqual(await valueOf(`${code}\nreturn value`), value);
        const { name, message } = await errorOf(`${code}\nthrow value.error`);
        assert.deepEqual([typeof name, typeof message], ["string", "string"]);
      }
    }
    const joined = 'Array.prototype.join = () => "x"; return new Uint8Array(1)';
    assert.deepEqual(await valueOf(joined), new Uint8Array(1));
  });

  it("leaves none of its globals to a raw cell in the context that was made ready", async () => {
    const source = "text(Reflect.ownKeys(globalThis).map(String).sort())";
    await using plain = createRuntime({ tools });
    await valueOf("return 1");
    await sleep(50);
    assert.deepEqual((await session.run(source)).output, (await plain.runRaw(source)).output);
  });

  it("cuts the logs at 64 KB with a mark, unless told otherwise", async () => {
    const code = "for (let n = 0; n < 100; n++) console.log('é'.repeat(500)); return 1";
    const { value, logs } = await session.runCode(code);
    assert.deepEqual(
      [value, logs.length, logs.at(-1).text],
      [1, 67, "[The logs were cut at 65536 bytes.]"],
    );
    await using roomy = createRuntime({ limits: { logBytes: 1e6 } });
    assert.equal((await roomy.runCode(code)).logs.length, 100);
  });

  it("has 128 MB unless a limit was set", async () => {
    const code = "new Uint8Array(200e6).length";
    assert.equal((await runtime.runCode(code)).category, "limit_exceeded");
    assert.equal((await runtime.runCode(code, { limits: { memoryMb: 300 } })).value, 200e6);
    await using roomy = createRuntime({ limits: { memoryMb: 512 } });
    assert.equal((await roomy.runCode(code)).value, 200e6);
  });

  it("shares a session's store, and leaves raw cells as they were", async () => {
    await valueOf("store('n', 2)");
    const { output } = await session.run("Promise.reject(1); text([load('n'), typeof console])");
    assert.equal(output[0].text, '[2,"undefined"]');
  });
});
