// Replaces TypeScript's types with spaces, so that every other character stays where it was.
import type { Class, ClassBody, Comment, Function as FunctionNode, Node } from "@babel/types";
import { blanked, TextFault, USE_THE_TOOLS } from "../code/body.js";
import { childrenOf } from "./tree.js";

const TYPE_STATEMENTS = [
  "TSInterfaceDeclaration",
  "TSTypeAliasDeclaration",
  "TSDeclareFunction",
  "TSDeclareMethod",
  "TSIndexSignature",
];
const TYPE_PARTS = [
  "TSTypeAnnotation",
  "TSTypeParameterDeclaration",
  "TSTypeParameterInstantiation",
];
const MODIFIERS = /\b(public|private|protected|readonly|override)\b/g;
const NEEDS_COMPILING: Partial<Record<Node["type"], string>> = {
  TSEnumDeclaration: "An enum is not supported. Use an object or a union of strings.",
  TSModuleDeclaration: "A namespace that holds values is not supported. Use an object.",
  TSParameterProperty:
    "A parameter property is not supported. Assign the field in the constructor.",
  TSTypeAssertion: "The form <Type>value is not supported. Write value as Type.",
  TSExportAssignment: "export = is not supported. Return the value.",
  TSImportEqualsDeclaration: `An import is not supported. ${USE_THE_TOOLS}`,
  ImportDeclaration: `An import is not supported. ${USE_THE_TOOLS}`,
  ExportAllDeclaration: `An import is not supported. ${USE_THE_TOOLS}`,
};
/** The operators that bind more tightly than `as`. */
const ARITHMETIC = ["+", "-", "*", "/", "%", "**", "<<", ">>", ">>>"];

type Span = Pick<Node, "start" | "end">;
const startOf = (node: Span): number => node.start ?? 0;
const endOf = (node: Span): number => node.end ?? 0;

const isCast = (node: Node) =>
  node.type === "TSAsExpression" || node.type === "TSSatisfiesExpression";

/** Whether nothing of a statement or class member is left without its types. */
export function isTypeOnly(node: Node): boolean {
  if (TYPE_STATEMENTS.includes(node.type) || ("declare" in node && node.declare)) return true;
  if (node.type === "ImportDeclaration") return node.importKind === "type";
  if (node.type === "ExportNamedDeclaration") {
    return node.declaration ? isTypeOnly(node.declaration) : !node.source;
  }
  if (node.type === "TSModuleDeclaration") {
    return node.body?.type === "TSModuleBlock"
      ? node.body.body.every(isTypeOnly)
      : !node.body || isTypeOnly(node.body);
  }
  return node.type !== "ClassDeclaration" && "abstract" in node && node.abstract === true;
}

class Eraser {
  /** One UTF-16 unit each. */
  readonly units: string[];
  readonly #text: string;
  readonly #keepsMeaning: boolean;

  constructor(text: string, keepsMeaning: boolean) {
    this.#keepsMeaning = keepsMeaning;
    this.#text = text;
    this.units = text.split("");
  }

  blank(start: number, end: number): void {
    const spaces = blanked(this.#text.slice(start, end));
    for (let index = start; index < end; index++) this.units[index] = spaces.charAt(index - start);
  }

  visit(node: Node): void {
    const [start, end] = [startOf(node), endOf(node)];
    if (TYPE_PARTS.includes(node.type)) return this.blank(start, end);
    if (isTypeOnly(node)) {
      this.blank(start, end);
      this.units[start] = ";"; // Or the statements around it could join up.
      return;
    }
    const fault = NEEDS_COMPILING[node.type];
    if (fault) throw new TextFault(fault, start);
    for (const child of childrenOf(node)) this.visit(child);
    this.#eraseOwnSyntax(node);
    // A type at the end of a statement is what kept the next line from continuing it.
    const isStatement = node.type.endsWith("Statement") || node.type === "VariableDeclaration";
    const isLoopHead =
      node.type === "VariableDeclaration" && /^(;|of|in)$/.test(this.#wordAfter(end));
    if (isStatement && !isLoopHead && this.units[end - 1] === " ") this.units[end - 1] = ";";
  }

  #eraseOwnSyntax(node: Node): void {
    if ("params" in node && "body" in node) this.#eraseInFunction(node);
    if (node.type === "ClassDeclaration" || node.type === "ClassExpression") {
      this.#eraseInClass(node);
    }
    if (
      node.type === "TSAsExpression" ||
      node.type === "TSSatisfiesExpression" ||
      node.type === "TSNonNullExpression"
    ) {
      this.blank(endOf(node.expression), endOf(node));
    } else if (node.type === "VariableDeclarator" && node.definite) {
      this.#blankMark(startOf(node), "!");
    } else if (node.type === "ExportNamedDeclaration" || node.type === "ExportDefaultDeclaration") {
      if (!node.declaration) {
        throw new TextFault(`An import is not supported. ${USE_THE_TOOLS}`, startOf(node));
      }
      this.blank(startOf(node), startOf(node.declaration));
      this.units[startOf(node)] = ";";
    } else if (node.type === "BinaryExpression" && ARITHMETIC.includes(node.operator)) {
      const { left } = node;
      if (isCast(left) && this.#beneathCasts(left.expression).type === "BinaryExpression") {
        throw new TextFault("Put parentheses around this cast.", startOf(left));
      }
    } else if (node.type === "RegExpLiteral") checkPattern(node.pattern, node.flags, startOf(node));
  }

  #beneathCasts(node: Node): Node {
    return this.#keepsMeaning && isCast(node) ? this.#beneathCasts(node.expression) : node;
  }

  #eraseInFunction(node: FunctionNode): void {
    const { params, returnType, typeParameters } = node;
    for (const param of params) {
      const isThis = param.type === "Identifier" && param.name === "this";
      if (isThis) {
        this.blank(startOf(param), endOf(param));
        if (this.#wordAfter(endOf(param)) === ",") this.#blankMark(endOf(param), ",");
      } else if ("optional" in param && param.optional) {
        this.units[this.units.lastIndexOf("?", endOf(param) - 1)] = " ";
      }
    }
    if (node.type !== "ArrowFunctionExpression") return;
    // No line may break before an arrow, or after `return` or `async`, so the parentheses move out.
    if (returnType) {
      this.#move(this.units.lastIndexOf(")", startOf(returnType)), endOf(returnType) - 1);
    }
    if (typeParameters) {
      this.#move(this.units.indexOf("(", endOf(typeParameters)), startOf(typeParameters));
    }
  }

  #eraseInClass(node: Class): void {
    if (node.type === "ClassDeclaration" && node.abstract) {
      this.blank(startOf(node), startOf(node) + "abstract".length);
    }
    const [first] = node.implements ?? [];
    if (first) {
      const head = this.units.slice(startOf(node), startOf(first)).join("");
      this.blank(startOf(node) + head.lastIndexOf("implements"), startOf(node.body));
    }
    for (const member of node.body.body) if (!isTypeOnly(member)) this.#eraseInMember(member);
  }

  #eraseInMember(member: ClassBody["body"][number]): void {
    if (!("key" in member)) return;
    const start = startOf(member);
    const head = this.units.slice(start, startOf(member.key)).join("");
    for (const { 0: word, index } of head.matchAll(MODIFIERS)) {
      this.blank(start + index, start + index + word.length);
      if (index === 0) this.units[start] = ";";
    }
    if (member.optional) this.#blankMark(endOf(member.key), "?");
    if ("definite" in member && member.definite) this.#blankMark(endOf(member.key), "!");
    if (this.units[endOf(member) - 1] === " ") this.units[endOf(member) - 1] = ";";
  }

  #blankMark(from: number, mark: string): void {
    this.units[this.units.indexOf(mark, from)] = " ";
  }

  #move(from: number, to: number): void {
    [this.units[to], this.units[from]] = [this.units[from] ?? " ", " "];
  }

  #wordAfter(index: number): string {
    const word = /\s*(\w+|\S)/y;
    word.lastIndex = index;
    return word.exec(this.#text)?.[1] ?? "";
  }
}

/** The parser leaves a pattern to the engine, whose error would have no place. */
function checkPattern(pattern: string, flags: string, at: number): void {
  try {
    RegExp(pattern, flags);
  } catch (error) {
    throw error instanceof SyntaxError ? new TextFault(error.message, at) : error;
  }
}

export function eraseTypes(
  text: string,
  program: Node,
  comments: Comment[],
  keepsMeaning: boolean,
): string {
  const eraser = new Eraser(text, keepsMeaning);
  // Or a search for a mark could find one in a comment.
  for (const comment of comments) eraser.blank(startOf(comment), endOf(comment));
  eraser.visit(program);
  return eraser.units.join("");
}
