// A model's text must run as what it means to Node, to TypeScript and to CommonMark, or not at all.
import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import { Parser } from "commonmark";
import { transformSync } from "esbuild";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";

const FENCE = "```";
const SEED = 20_261_231;

/** The value of the last statement, as JSON holds it. */
const inNode = (code) => JSON.parse(JSON.stringify(runInNewContext(`"use strict";${code}`)));

describe("a model's text", () => {
  let runtime, session, called;
  const tools = { act: (input) => void called.push(input) };
  before(() => (session = (runtime = createRuntime({ tools })).openRawSession()));
  after(() => runtime.close());
  const run = (code) => ((called = []), session.runCode(code));

  async function assertValue(code, expected) {
    const { value, error } = await run(code);
    assert.deepEqual({ code, value, error }, { code, value: expected, error: undefined });
  }

  async function assertRefused(code, message) {
    const { category, error } = await run(code);
    assert.deepEqual({ code, category, called }, { code, category: "syntax_error", called: [] });
    assert.match(error.message, message);
  }

  it("means what it means to Node, whatever its last line is", async () => {
    const start = "const x = 5, lo = 1, hi = 9, o = { n: 2 }, f = (n) => n;\n";
    for (const [code, last] of [
      ["", "[x < lo, x > (hi - 1)]"],
      ["", "[x<lo,x>(hi-1)]"],
      ["", "[f<o.n,x>(1), f<3>(0), x<Infinity,x>`1`]"],
      ["const a = x < hi >\nlo;", "a"],
      ["const a = x ? (lo) : hi => 0;", "a"],
      ["let type, a; type\na = 3;", "a"],
      ["function g() { return 1 } function g() { return 2 }", "g()"],
      ["function g() { /* kept */ }", "String(g)"],
      ["const a = `\n~~~\ntools.act(1)\n~~~\n`;", "a"],
      [`const a = "\\\n${FENCE}";`, "a"],
      [`// src/*.js\nconst a = 1;/*\n${FENCE}js\ntools.act(1)\n${FENCE}\n*/`, "a"],
    ]) {
      const expected = inNode(`${start}${code}\n${last}`);
      for (const ending of [last, `return ${last}`, `if (x) return ${last}`]) {
        await assertValue(`${start}${code}\n${ending}`, expected);
      }
    }
    for (const code of ["function f() { return 1 }\n(2) ?? {}", "class A {}\n[1, 2].at(1) ?? {}"]) {
      await assertValue(code, inNode(code));
    }
    const { error } = await run("const x = 1; [x < low, x > (2)]");
    assert.equal(error.message, "low is not defined");
  });

  it("has type arguments where Node could only throw, and is refused where it could be either", async () => {
    await assertValue("[...new Set<string>(['a'])]", ["a"]);
    await assertValue("const f = (n) => n; f<Order>(1) + f<Order | null>(2)", 3);
    const sum = "[{ number: 2 }].map(({ number }) => [number, 3].reduce<number>((a, b) => a + b))";
    for (const code of [sum, `let a: 1; ${sum}`]) await assertValue(code, [5]);
    await assertValue("const f = (n: number) => n; f<'a'>(1) + f<Date>(2)", 3);
    for (const code of [
      "class Order {}\nnew Set<Order>([])",
      "tools.act<Date>(1)",
      "const Order = {}; tools.act<Order>(1)",
      "const x: number = 5, lo = 1; [x < lo, x > (2)]",
      "const x: number = 5; [x < 1, x > (2)]",
    ]) {
      await assertRefused(code, /both as comparisons and as type arguments/);
    }
  });

  it("groups its casts as TypeScript does, or is refused", async () => {
    const operator = fc.constantFrom(
      "+",
      "-",
      "*",
      "/",
      "%",
      "**",
      "<<",
      "&",
      "|",
      "==",
      "<=",
      "&&",
    );
    const cast = fc.constantFrom(
      "",
      "",
      "!",
      " as any",
      " as unknown as number",
      " satisfies any as any",
    );
    const operand = fc.tuple(fc.constantFrom("a", "b", "c"), cast).map((parts) => parts.join(""));
    const steps = fc.array(fc.tuple(operator, operand), { minLength: 2, maxLength: 3 });
    let ran = 0;
    for (const [first, rest] of await fc.sample(fc.tuple(operand, steps), {
      seed: SEED,
      numRuns: 120,
    })) {
      const code = `const a = 2, b = 3, c = 5; String(${first} ${rest.flat().join(" ")})`;
      const { value, category } = await run(code);
      if (category === "syntax_error") continue;
      assert.equal(value, inNode(transformSync(code, { loader: "ts" }).code), code);
      ran++;
    }
    assert.ok(ran > 60, `only ${ran} ran`);
    const regrouped = "const net = 1, fee = 2; net + fee as unknown as number * 2";
    await assertRefused(regrouped, /parentheses around this cast/);
  });

  it("is the code that CommonMark finds in its fence", async () => {
    const prose = fc.constantFrom(
      "",
      "Done",
      "Here's the code (for 2 order(s)):",
      "# Plan",
      "See [the docs](https://example.com/a?b=c).",
      "代码如下",
      "It calls `tools.act(1)`; see **below**.",
    );
    const inner = fc.constantFrom("a", "  b", "    c", "", "~~~", "~~~~ js", "\\`\\`\\`");
    const documents = fc.record({
      around: fc.tuple(prose, prose),
      margin: fc.constantFrom("", " ", "   "),
      fence: fc.constantFrom(FENCE, "````", "~~~~~"),
      info: fc.constantFrom("", "js", " ts", 'js title="a.js"'),
      lines: fc.array(inner, { maxLength: 3 }),
      newline: fc.constantFrom("\n", "\r\n"),
    });
    for (const each of await fc.sample(documents, { seed: SEED, numRuns: 60 })) {
      const { around, margin, fence, info, lines, newline } = each;
      const block = [fence + info, "`", ...lines, "`.split('\\n')", fence];
      const text = [around[0], ...block.map((line) => margin + line), around[1]].join(newline);
      let node = new Parser().parse(text).firstChild;
      while (node.type !== "code_block") node = node.next;
      await assertValue(text, inNode(node.literal));
    }
  });

  it("keeps its columns in a fence that is indented", async () => {
    for (const [line, column] of [
      ["null.x", 9],
      ["1 +* 2", 7],
    ]) {
      const { error } = await run(`1. Run:\n   ${FENCE}js\n   ${line}\n   ${FENCE}`);
      assert.deepEqual([error.line, error.column], [3, column]);
    }
  });

  it("is refused if code could be dropped as prose", async () => {
    const example = `${FENCE}js\nawait tools.act("example")\n${FENCE}`;
    for (const code of [
      `const readme = \`Use it like this:\n${example}\n\`;\nawait tools.act(readme)`,
      `\`Use it like this:\n${example}\nThat is all.\``,
      `const readme = \`\n${FENCE}\nawait tools.act("example")\n${FENCE}\n\`;\nreturn readme`,
      `await tools.act("first")\n${example}`,
      `${example}\ntools.act("last")`,
      `${example}\ntotal + 1`,
      `for (const n of [1, 2]) {\n${example}\n}`,
      `Run this:\n\n    tools.act (1)\n\n${example}`,
      `/* An example:\n${example}\nenum */ 1 +* 2`,
    ]) {
      await assertRefused(code, /outside the Markdown fence/);
    }
    await assertRefused(`${example}\n~~~\n1\n~~~`, /one block/);
  });

  it("is refused if it is only a span in backticks", async () => {
    for (const code of ["`await tools.act(1)`", "\n`tools.act(1)\n`\n"]) {
      await assertRefused(code, /only a string in backticks/);
    }
    await assertValue("return `a`", "a");
    await assertValue("`a` + `b`", "ab");
  });
});
