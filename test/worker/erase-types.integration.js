// sealrun's own eraser of types, against Node's.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import { parse } from "acorn";
import { CHECKOUT } from "../support/processes.js";

const toBody = runInThisContext(
  readFileSync(join(CHECKOUT, "dist/worker/scripts/parser.js"), "utf8"),
);

/** The syntax tree, with the position of every name. */
function shapeOf(source) {
  const tree = parse(source, {
    ecmaVersion: "latest",
    sourceType: "module",
    allowReturnOutsideFunction: true,
  });
  return JSON.stringify(tree, function (key, value) {
    if (key === "start" || key === "end") return this.type === "Identifier" ? value : undefined;
    if (Array.isArray(value)) return value.filter((node) => node?.type !== "EmptyStatement");
    return typeof value === "bigint" ? String(value) : value;
  });
}

function assertErases(text) {
  // A text that only defines functions would be refused.
  const source = `${text}\n;0;`;
  const ours = toBody(source, { returnsLast: false, keepsMeaning: true });
  assert.equal(ours.fault, undefined, source.split("\n")[ours.place?.line - 1]);
  assert.equal(shapeOf(ours.source), shapeOf(stripTypeScriptTypes(source)), source.slice(0, 200));
}

describe("erasing types gives what Node gives", () => {
  it("for each kind of syntax", () => {
    for (const source of [
      "let a!: number, b: string = 'x'\nfor (const c of [a]);\nfor (let d: number; ;) break",
      "let a = b as C\n;(d)\nlet e = f as unknown as G\n[h]\nlet i: J\n(k)",
      "a\ntype T = 1\n(b)\nc\ninterface I {}\n[d]",
      "function f<T>(this: Foo, a?: T /* ? */, { b }: B = {}, ...c: T[]): a is T {}\nfunction g(this: G) {}",
      "function f(a: 1): 1\nfunction f(a?) { return a! }\ndeclare const x: 1\ndeclare function y(): void",
      "const f = async <\nT>(a: T): Promise<{\n b: T }> => a, g = (a?: (x?: 1) => 1) /* ) */ : 1 => a",
      "abstract class A<T> extends B<T> implements C, D<T> { private static readonly a?: T; b!: T\n public ['c']?(): void {}\n abstract d(): void; abstract e: 1; declare f: 1; [k: string]: any\n g: 1\n *h() {}\n protected override get i(): 1 { return 1 } #j?: 1; k = l as M\n [n] = 1 }",
      "const a = new Map<string, 1>(), b = f?.<1>(), c = g<1>`x`, d = h<1>, e = i!.j![0]!(), k = { l<T>(m?: T): T {} }",
      "try {} catch (e: unknown) {}\nconst s = `${a as B}` satisfies string, t = x ? (y): Z => 1 : 2, u = a < b ? c : d > (e)",
      "namespace N { export type T = 1 }\n(a as any).b = 1; [c as D] = e; const é: '😀' = ü",
    ]) {
      assertErases(source);
    }
  });

  it("for all of sealrun's own source", () => {
    const files = globSync("src/**/*.ts", { cwd: CHECKOUT, exclude: ["src/generated"] });
    assert.ok(files.length > 150);
    for (const file of files) {
      const source = readFileSync(join(CHECKOUT, file), "utf8");
      const withoutModules = source
        .replace(
          /^(import|export) (type )?(\{[^}]*\}|\* as \w+|\w+|"[^"]*")( from "[^"]*")?;$/gm,
          "",
        )
        .replace(/^export default (async )?function \(/gm, "$1function main(")
        .replace(/^export (default )?/gm, "");
      assertErases(withoutModules);
    }
  });
});
