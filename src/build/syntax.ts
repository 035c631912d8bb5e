// Reads what a module imports and exports. Nothing here runs it.
import { type AnyNode, type Identifier, type Literal, parse, type Program } from "acorn";

/** Something in the sources that the author must change. */
export class BuildError extends Error {}

export interface Import {
  specifier: string;
  /** The exports that it asks for by name. */
  names: string[];
  /** Whether it is an `export * from`. */
  isStar: boolean;
  hasAttributes: boolean;
  statement: AnyNode;
  literal: Literal;
}

export const lineOf = (node: AnyNode): number => node.loc?.start.line ?? 0;
const nameOf = (node: Identifier | Literal) => ("name" in node ? node.name : String(node.value));

export function parseModule(path: string, text: string): Program {
  try {
    return parse(text, { ecmaVersion: "latest", sourceType: "module", locations: true });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const [, message, line] = /^(.*) \((\d+):\d+\)$/s.exec(error.message) ?? [];
    throw new BuildError(line ? `${path}:${line}: ${message}` : `${path}: ${error.message}`);
  }
}

export function importsOf(module: Program): Import[] {
  return module.body.flatMap((statement) => {
    if (!("source" in statement) || !statement.source) return [];
    const isAll = statement.type === "ExportAllDeclaration";
    const names = (isAll ? [] : statement.specifiers).flatMap((each) => {
      if (each.type === "ImportNamespaceSpecifier") return [];
      if (each.type === "ImportDefaultSpecifier") return "default";
      return nameOf(each.type === "ImportSpecifier" ? each.imported : each.local);
    });
    return {
      specifier: String(statement.source.value),
      names,
      isStar: isAll && !statement.exported,
      hasAttributes: statement.attributes.length > 0,
      statement,
      literal: statement.source,
    };
  });
}

/** Without those that `export * from` brings. */
export function exportsOf(module: Program): string[] {
  return module.body.flatMap((node) => {
    if (node.type === "ExportDefaultDeclaration") return "default";
    if (node.type === "ExportAllDeclaration") return node.exported ? nameOf(node.exported) : [];
    if (node.type !== "ExportNamedDeclaration") return [];
    const { declaration, specifiers } = node;
    if (!declaration) return specifiers.map(({ exported }) => nameOf(exported));
    if (declaration.type !== "VariableDeclaration") return declaration.id.name;
    return declaration.declarations.flatMap(({ id }) => namesBoundBy(id));
  });
}

export function namesBoundBy(pattern: AnyNode | null | undefined): string[] {
  if (pattern?.type === "Identifier") return [pattern.name];
  if (pattern?.type === "ObjectPattern") return pattern.properties.flatMap(namesBoundBy);
  if (pattern?.type === "ArrayPattern") return pattern.elements.flatMap(namesBoundBy);
  if (pattern?.type === "Property") return namesBoundBy(pattern.value);
  if (pattern?.type === "AssignmentPattern") return namesBoundBy(pattern.left);
  return pattern?.type === "RestElement" ? namesBoundBy(pattern.argument) : [];
}
