// What a program's text uses and a run will not give it. These are warnings, because text cannot
// show whether that code is ever reached.
import type { AnyNode } from "acorn";
import type { Program } from "../seal/program.js";
import { toolKey } from "../tools/key.js";
import { findCompilerUses } from "./compilers.js";
import { findGlobalUses, type GlobalUse } from "./global-uses.js";
import type { Module } from "./links.js";
import { lineOf } from "./syntax.js";

export type CellGlobals = Record<"codex" | "web", ReadonlySet<string>>;

export function findWarnings(module: Module, program: Program, globals: CellGlobals): string[] {
  const { uses, dynamicImports } = findGlobalUses(module.syntax);
  const offered = globals[program.globals ?? "codex"];
  const granted = new Set(program.grants.tools.map(toolKey));
  // Code that asks `typeof process` is ready to do without it.
  const probed = new Set(
    uses
      .filter(({ parent }) => parent.type === "UnaryExpression" && parent.operator === "typeof")
      .map(({ node }) => node.name),
  );
  const firstLines = new Map<string, number>();
  const warn = (node: AnyNode, text: string) =>
    firstLines.set(text, firstLines.get(text) ?? lineOf(node));

  for (const use of uses) {
    const { node } = use;
    if (!offered.has(node.name) && !probed.has(node.name)) {
      const lack = globals.web.has(node.name) ? "needs --globals web" : "a program does not have";
      warn(node, `uses ${node.name}, which ${lack}`);
    }
    for (const tool of toolsNamedBy(use)) {
      if (!granted.has(tool)) {
        warn(node, `uses the tool ${JSON.stringify(tool)}, which needs --grant-tool`);
      }
    }
  }
  for (const [node, deed] of program.grants.eval ? [] : findCompilerUses(module.syntax, uses)) {
    warn(node, `${deed}, which throws unless "grants" has "eval": true`);
  }
  for (const node of dynamicImports) warn(node, "calls import(), which always rejects");
  return [...firstLines].map(([text, line]) => `${module.source ?? module.path}:${line} ${text}`);
}

/** As in `tools.name`, `tools["name"]` and `const { name } = tools`. */
function toolsNamedBy({ node, parent }: GlobalUse): string[] {
  if (node.name !== "tools") return [];
  if (parent.type === "MemberExpression") return fixedName(parent.property, parent.computed);
  if (parent.type !== "VariableDeclarator" || parent.id.type !== "ObjectPattern") return [];
  return parent.id.properties.flatMap((each) =>
    each.type === "Property" ? fixedName(each.key, each.computed) : [],
  );
}

function fixedName(key: AnyNode, isComputed: boolean): string[] {
  if (key.type === "Literal") return [String(key.value)];
  return key.type === "Identifier" && !isComputed ? [key.name] : [];
}
