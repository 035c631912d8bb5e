// Finds the declaration that explains each identifier of a file, and those that none explains.
import type { AnyNode, Identifier, Program } from "acorn";
import { namesBoundBy } from "./syntax.js";

interface Scope {
  node: AnyNode;
  names: Set<string>;
  outer: Scope | undefined;
  holdsVars: boolean;
}

export interface GlobalUse {
  node: Identifier;
  parent: AnyNode;
}

export interface Reference extends GlobalUse {
  /** The function, block or other node in whose scope the name is declared. */
  owner: AnyNode | undefined;
}

const OPENS_SCOPE = /^(Function|Arrow|Class(?!Body)|For|Block|Catch|SwitchStatement|StaticBlock)/;
/** The fields whose identifier is a label or a property's name, unless it is computed. */
const NAME_FIELDS = new Set(["key", "property", "label", "meta", "imported", "exported"]);

export function findGlobalUses(module: Program): { uses: GlobalUse[]; dynamicImports: AnyNode[] } {
  const { references, dynamicImports } = findReferences(module);
  const uses = references.filter(({ owner }) => !owner);
  return { uses: uses.toSorted((a, b) => a.node.start - b.node.start), dynamicImports };
}

/** Every identifier that names a variable, also where it is declared. */
export function findReferences(module: Program) {
  const found: (GlobalUse & { scope: Scope })[] = [];
  const dynamicImports: AnyNode[] = [];
  const top: Scope = { node: module, names: new Set(), outer: undefined, holdsVars: true };
  // A list in place of recursion, since a long chain of operators is a very deep tree.
  const queue: [node: AnyNode, parent: AnyNode, scope: Scope][] = [[module, module, top]];
  for (const [node, parent, outer] of queue) {
    if (node.type === "Identifier") found.push({ node, parent, scope: outer });
    if (node.type === "ImportExpression") dynamicImports.push(node);
    const holdsVars = "params" in node || node.type === "StaticBlock";
    const scope = OPENS_SCOPE.test(node.type)
      ? { node, names: new Set<string>(), outer, holdsVars }
      : outer;
    declare(node, scope, outer);
    if (node.type === "ExportNamedDeclaration" && !node.declaration) continue;
    for (const [field, value] of Object.entries(node)) {
      if (NAME_FIELDS.has(field) && !("computed" in node && node.computed)) continue;
      for (const child of Array.isArray(value) ? value : [value]) {
        if (typeof child?.type === "string") queue.push([child, node, scope]);
      }
    }
  }
  const references = found.map(({ node, parent, scope }): Reference => ({
    node,
    parent,
    owner: ownerOf(node.name, scope),
  }));
  return { references, dynamicImports };
}

function declare(node: AnyNode, inner: Scope, outer: Scope): void {
  const bind = (scope: Scope, patterns: (AnyNode | null | undefined)[]) => {
    for (const name of patterns.flatMap(namesBoundBy)) scope.names.add(name);
  };
  if ("params" in node) bind(inner, node.params);
  if (node.type.startsWith("Function")) inner.names.add("arguments");
  if (node.type === "FunctionDeclaration" || node.type === "ClassDeclaration") {
    bind(outer, [node.id]);
  }
  if (node.type === "FunctionExpression" || node.type === "ClassExpression") bind(inner, [node.id]);
  if (node.type === "CatchClause") bind(inner, [node.param]);
  if (node.type === "ImportDeclaration") {
    bind(
      outer,
      node.specifiers.map(({ local }) => local),
    );
  }
  if (node.type === "VariableDeclaration") {
    let scope = outer;
    while (node.kind === "var" && !scope.holdsVars && scope.outer) scope = scope.outer;
    bind(
      scope,
      node.declarations.map(({ id }) => id),
    );
  }
}

function ownerOf(name: string, scope: Scope | undefined): AnyNode | undefined {
  return scope && (scope.names.has(name) ? scope.node : ownerOf(name, scope.outer));
}
