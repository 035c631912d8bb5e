// A built job gives what Node gives for its sources, or the build refuses it.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { findCompilerUses } from "../../dist/build/compilers.js";
import { findGlobalUses } from "../../dist/build/global-uses.js";
import { parseModule } from "../../dist/build/syntax.js";
import { blankTypes } from "../../dist/build/typescript.js";
import { packageFiles, Project } from "./project.js";

/** Builds a job that prints each export of a package, and compares that with Node. */
async function assertAsInNode(files, expected, manifest = {}) {
  using project = new Project({
    ...packageFiles("p", files, manifest),
    "jobs/job.mjs": 'import p from "p"; for (const entry of Object.entries(p)) text(entry);',
  });
  await project.build("job.mjs");
  project.write(
    "jobs/job.json",
    JSON.stringify({ ...project.json("job"), grants: { tools: [], eval: true } }),
  );
  const valuesOf = (output) =>
    Object.fromEntries(
      output
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    );
  assert.deepEqual(valuesOf(await project.runInNode("job.mjs")), expected);
  assert.deepEqual(valuesOf(await project.run("job", "--allow-eval")), expected);
}

/** Each case is the body of a function in a CommonJS file, and the value that it returns. */
function assertCases(cases, head = "") {
  const entries = Object.entries(cases);
  const lines = entries.map(
    ([name, [body]]) => `exports[${JSON.stringify(name)}] = (() => { ${body} })();`,
  );
  const expected = Object.fromEntries(entries.map(([name, [, value]]) => [name, value]));
  return assertAsInNode({ "index.js": [head, ...lines].join("\n") }, expected);
}

/** A package that is linked from the same repository, where Node runs TypeScript too. */
function withLinkedPackage(files) {
  const project = new Project({
    "p/package.json": '{"name":"p","type":"module","main":"index.ts"}',
    "jobs/job.mjs": 'import value from "p"; text(value);',
    ...files,
  });
  fs.symlinkSync("../p", project.path("node_modules/p"));
  return project;
}

describe("sealrun build, with casts", () => {
  const REGROUPED = [
    "a + b as number * 2",
    "a + b satisfies number * 2",
    "a + b as unknown as number * 2",
    "a + b! as number /* c */ % 2",
    "a - b as number ** 2 * 3",
    "a ** b as number ** 2",
    "a << b * 2 as number + 1",
    "a < b as any + 1",
    "a in b as any + 1",
    'a == a + b as "😀é" * 2',
    "`${(a + b as number * 2)}`",
  ];
  for (const expression of REGROUPED) {
    it(`refuses ${expression}`, () => {
      const source = `\uFEFFtype Größe = "😀";\nx = ${expression};`;
      assert.throws(() => blankTypes("a.ts", source), { message: /^a\.ts:2: .*Add parentheses/ });
    });
  }

  it("accepts a cast that leaves the grouping as it is", () => {
    const values = {
      "(a + b as number) * 2": 10,
      "a + (b as number) * 2": 8,
      "a + (b as number * 2)": 8,
      "a * b as number + 2": 8,
      "a - b as number - 2": -3,
      "a + b! * 2": 8,
      "a + b /* as */ * 2": 8,
      "a | b as number * 2": 6,
      "a && b as number * 2": 6,
    };
    for (const [expression, value] of Object.entries(values)) {
      // oxlint-disable-next-line typescript/no-implied-eval -- the value is what is tested
      assert.equal(new Function("a", "b", `return ${blankTypes("a.ts", expression)}`)(2, 3), value);
    }
  });

  it("names the place in a job's own file, and in a package", async () => {
    const source = "const [net, fee] = [1, 2];\nexport default net + fee as number * 2;";
    using project = withLinkedPackage({ "p/index.ts": source, "jobs/own.ts": source });
    for (const [entry, message] of [
      ["own.ts", /own\.ts:2: .*Add parentheses/],
      ["job.mjs", /p\/index\.ts:2: .*Add parentheses/],
    ]) {
      const { status, stderr } = await project.tryBuild(entry);
      assert.match(stderr, message);
      assert.equal(status, 1);
    }
  });
});

describe("sealrun build, with TypeScript in a package", () => {
  it("runs an import whose names are not used, as Node does", async () => {
    using project = withLinkedPackage({
      "p/index.ts":
        'import { unused } from "./effect.cts"; export default globalThis.seen as string;',
      "p/effect.cts": "exports.unused = 1; seen = (function (): string { return typeof this; })();",
    });
    await project.build("job.mjs");
    assert.deepEqual(
      [await project.run("job"), await project.runInNode("job.mjs")],
      ["object\n", "object\n"],
    );
  });

  it("compiles a file that Node cannot run", async () => {
    using project = withLinkedPackage({ "p/index.ts": "enum A { B = 4 }\nexport default A.B;" });
    await project.build("job.mjs");
    assert.equal(await project.run("job"), "4\n");
  });
});

describe("sealrun build, with the names of functions and classes", () => {
  it("keeps them in modules that use the same names", async () => {
    const module = `export const early = helper.name;
      export class NotFound extends Error { static is = (e) => e instanceof NotFound; kind = this.constructor.name; }
      export function helper() {}
      export const value = () => { const inner = () => {}; return inner.name; };
      export const arrow = () => {}, Anonymous = class {};
      export default function () {}`;
    const names = ["helper", "NotFound", "helper", "arrow", "Anonymous", "default"];
    const index = `import * as a from "./a.js"; import * as b from "./b.js";
      const namesOf = (m) => [m.early, new m.NotFound().kind, ...[m.helper, m.arrow, m.Anonymous, m.default].map((f) => f.name)];
      export default { a: namesOf(a), b: namesOf(b), text: Function("return " + a.value)()() };`;
    const files = { "a.js": module, "b.js": module, "index.js": index };
    await assertAsInNode(
      files,
      { a: names, b: names, text: "inner" },
      { type: "module", main: "index.js" },
    );
  });

  it("keeps them in inner scopes, and leaves a function's text able to run alone", async () => {
    const cases = {
      "after a return": ["return taken.name; function taken() {}", "taken"],
      "an expression": [
        "return [function taken() {}.name, function free() {}.name]",
        ["taken", "free"],
      ],
      "a statement's start": ["let n; (function free() { n = free.name; })(); return n", "free"],
      "a default": ["const { taken = () => {} } = {}; return taken.name", "taken"],
      keys: [
        'return Object.values({ a: () => {}, "b c": class {}, ["d"]: () => {}, 1: () => {} }).map((f) => f.name)',
        ["1", "a", "b c", "d"],
      ],
      "a private field": ["class A { #f = () => {}; n = this.#f.name; } return new A().n", "#f"],
      "a static field": [
        'class taken { static name = "own"; m() { return taken; } } return taken.name',
        "own",
      ],
      "a static method": ["class taken { static name() { return 1; } } return taken.name()", 1],
      "a static getter": [
        'class taken { static get name() { return "got"; } } return taken.name',
        "got",
      ],
      "a variable named Object": [
        "var Object = 1; function taken() {} return [Object, taken.name]",
        [1, "taken"],
      ],
      "a helper of the same name": [
        'var __name = () => 7; function taken() {} return [__name(taken, "x"), taken.name]',
        [7, "taken"],
      ],
      "the text": [
        `function f() { const g = () => {}; function taken() {} class C { m() { return C; } } return [g.name, taken.name, C.name, typeof this]; }
         return Function("return " + f)()()`,
        ["g", "taken", "C", "object"],
      ],
    };
    await assertCases(cases, "var taken = exports;");
  });
});

describe("sealrun build, with CommonJS that is not strict", () => {
  it("gives a function the `this` that Node does", () =>
    assertCases({
      "a plain call": ["return (function () { return this === globalThis; })()", true],
      "a primitive": [
        "return (function () { return [typeof this, this === this]; }).call(1)",
        ["object", true],
      ],
      "an arrow": [
        'return (function () { return (() => { "use strict"; return typeof this; })(); })()',
        "object",
      ],
      "a method": ["return (0, { m() { return typeof this; } }.m)()", "object"],
      "a default": ["return (function (a = this) { return a === globalThis; })()", true],
      "a class's key": [
        "return (function () { return Object.keys(new (class { [typeof this] = 1; })()); })()",
        ["object"],
      ],
      "a class's field": [
        "return (function () { return new (class { a = 1; b = this.a; })().b; })()",
        1,
      ],
      "a class's method": [
        "return (0, new (class { m() { return typeof this; } })().m)()",
        "undefined",
      ],
      "a strict function": [
        'return (function () { "use strict"; return typeof this; })()',
        "undefined",
      ],
      "hidden globals": [
        "return (function (Object, globalThis) { return [typeof this, { globalThis }]; })(1, 2)",
        ["object", { globalThis: 2 }],
      ],
      "the file": ["return this === exports", true],
    }));

  it("makes a global of an undeclared variable", () =>
    assertCases({
      plain: ["a = b = 1; a++; a += b; return [a, globalThis.a]", [3, 3]],
      loops: [
        "for (k in { x: 1 }); for (v of [2]); for (i = 0; i < 3; i++); return [k, v, i]",
        ["x", 2, 3],
      ],
      patterns: [
        "({ c, d = 2, e: [f, ...g] } = { c: 1, e: [3, 4] }); return [c, d, f, g]",
        [1, 2, 3, [4]],
      ],
      "a function": [
        "h = function () { return j = () => this }; return [h.name, h().name]",
        ["h", "j"],
      ],
      "a read": ["try { absent += 1; } catch (error) { return error.name; }", "ReferenceError"],
      "strict code": [
        '"use strict"; try { absent = 1; } catch (error) { return error.name; }',
        "ReferenceError",
      ],
      "a block's function": [
        '{ function local() {} } local = 1; return [local, "local" in globalThis]',
        [1, false],
      ],
      exports: ['exports = module.exports; return "exports" in globalThis', false],
    }));

  it("links parameters with `arguments`", () =>
    assertCases({
      "to arguments": ["return (function (a, b) { a = 3; b = 4; return [...arguments]; })(1)", [3]],
      "to a parameter": ["return (function (a) { arguments[0]++; return a; })(1)", 2],
      "by a method": ["return (function (a) { [].shift.call(arguments); return a; })(1, 2)", 2],
      "by var": [
        "return (function (a) { var a = 2; return Array.of.apply(null, arguments); })(1)",
        [2],
      ],
      "in an arrow": [
        "return (function (a) { (() => a++)(); return (() => arguments[0])(); })(1)",
        2,
      ],
      "until deleted": [
        "return (function (a) { delete arguments[0]; arguments[0] = 2; return a; })(1)",
        1,
      ],
      "not with a default": ["return (function (a, b = 0) { a = 2; return arguments[0]; })(1)", 1],
      "not if strict": [
        'return (function (a) { "use strict"; a = 2; return arguments[0]; })(1)',
        1,
      ],
    }));

  it("lets a function be used outside its block", () =>
    assertCases({
      after: [
        "var before = typeof f; { function f() {} } return [before, f.name]",
        ["undefined", "f"],
      ],
      branches: [
        "if (exports) { function f() { return 1; } } else { function f() { return 2; } } return f()",
        1,
      ],
      "no braces": ["if (exports) function f() { return 1; } return f()", 1],
      "under a let": ["let f = 1; { function f() {} } return f", 1],
      "an async one": ["{ async function f() {} } return typeof f", "undefined"],
      "a parameter": [
        "return (function (f) { { function f() {} } return typeof f; })(1)",
        "number",
      ],
      "in its case": ["switch (1) { case 1: return f(); function f() { return 1; } }", 1],
      "after its switch": ["switch (1) { case 1: function f() {} } return typeof f", "function"],
      "not reached": ["try { null.a; function f() {} } catch {} return typeof f", "undefined"],
      "not yet reached": [
        "var g = () => typeof f, r; { r = g(); function f() {} } return [r, g()]",
        ["undefined", "function"],
      ],
      "changed first": ["{ f = 1; function f() {} f = 2; } return f", 1],
      "two at once": [
        "{function f(){return g()}function g(){return 1}}return [f(), g.name]",
        [1, "g"],
      ],
      "over a function": [
        "function f() { return 1; } { function f() { return 2; } } return f()",
        2,
      ],
      "under a block's let": ["{ let f; { function f() {} } } return typeof f", "undefined"],
      "in a catch": [
        "try { null.a; } catch (f) { { function f() {} } } return typeof f",
        "function",
      ],
    }));

  it("leaves a strict file, a module and a disabled file alone", async () => {
    const probe = "(function () { return typeof this; })()";
    const files = {
      "index.js": `require("./off.js"); require("./module.mjs"); exports.types = [require("./strict.js"), globalThis.type];`,
      "strict.js": `"use strict"; module.exports = ${probe};`,
      "module.mjs": `globalThis.type = ${probe};`,
      "off.js": '(function () { require("node:os"); return [this, arguments.callee]; })();',
    };
    await assertAsInNode(
      files,
      { types: ["undefined", "undefined"] },
      { browser: { "./off.js": false } },
    );
  });

  const REFUSED = {
    "exports.f = function () { return arguments.callee; };": /arguments\.callee/,
    "exports.f = function () { var { callee } = arguments; };": /arguments\.callee/,
    "exports.f = function (a, a) {};": /two parameters/,
    "switch (1) { case 0: function f() {} case 1: f(); }": /f of another case/,
    "{ function f() {} function f() {} }": /f twice/,
    "a: function f() {}": /labels a function/,
    "with (Math) exports.a = PI;": /With statements/,
    "var a; delete a;": /Delete of a bare identifier/,
  };
  for (const [source, cause] of Object.entries(REFUSED)) {
    it(`refuses ${source}`, async () => {
      using project = new Project({
        ...packageFiles("p", { "index.js": `\n${source}` }),
        "jobs/job.mjs": 'import "p";',
      });
      const { status, stderr } = await project.tryBuild("job.mjs");
      assert.match(stderr, new RegExp(`p/index\\.js:2: .*${cause.source}`));
      assert.equal(status, 1);
    });
  }
});

describe("sealrun build, with code that compiles code", () => {
  const usesIn = (source) => {
    const module = parseModule("a.mjs", source);
    return findCompilerUses(module, findGlobalUses(module).uses).map(([, deed]) => deed);
  };

  it("finds each way to reach a compiler", () => {
    const ways = {
      "calls Function": [
        "new Function(s)",
        "globalThis.Function(s)",
        'new self["Function"](s)',
        "Function`s`",
      ],
      "uses Function": [
        "const F = Function",
        "Function.call(null, s)",
        "Function.apply(null, s)",
        "Function.bind(null, s)",
        "Function.bind.apply(Function, s)",
        "Reflect.construct(Function, s)",
        "const { Function: F } = globalThis",
        "class A extends Function {}",
      ],
      "calls eval": ["eval(s)", "eval?.(s)", "globalThis.eval(s)"],
      "uses eval": ["(0, eval)(s)", "list.map(eval)"],
      "calls a function's constructor": [
        "(function () {}).constructor(s)",
        "(() => {}).constructor(s)",
        "a.constructor.constructor(s)",
        "Function.prototype.constructor(s)",
      ],
      "uses a function's constructor": [
        "const A = (async () => {}).constructor",
        "const A = Object.getPrototypeOf(async function () {}).constructor",
        "const { constructor: G } = function* () {}",
      ],
    };
    for (const [deed, sources] of Object.entries(ways)) {
      for (const source of sources) assert.deepEqual(usesIn(source), [deed], source);
    }
  });

  it("passes over uses that compile nothing", () => {
    for (const source of [
      "Function.prototype.call.bind(f); Function.call.bind(f); Function.toString.call(f)",
      "const { prototype } = Function; a instanceof Function; typeof eval; a.constructor === Function",
      "switch (a) { case Function: } a instanceof globalThis.Function",
      "(async () => {}).constructor.name; new this.constructor(); a.eval(s); ({ Function: 1 })",
      "(function () {}).prototype.constructor(); (Function) => Function(s); (self) => self.eval(s)",
    ]) {
      assert.deepEqual(usesIn(source), [], source);
    }
  });

  it("warns with the line, until the program is granted eval", async () => {
    using project = new Project({ "jobs/job.mjs": '\nconst F = Function; text(F("return 1")());' });
    assert.match(
      (await project.build("job.mjs")).stderr,
      /job\.mjs:2 uses Function, which throws unless/,
    );
    project.write(
      "jobs/job.json",
      JSON.stringify({ ...project.json("job"), grants: { tools: [], eval: true } }),
    );
    assert.equal((await project.build("job.mjs")).stderr, "");
    assert.equal(await project.run("job", "--allow-eval"), "1\n");
  });
});
