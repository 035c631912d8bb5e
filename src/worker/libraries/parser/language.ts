// Decides whether a text is JavaScript or TypeScript. Some text is both, and means two things:
// `f<T>(x)` is a call to TypeScript, and two comparisons to Node. Node's meaning wins, unless it
// could only throw because `T` is no variable.
import { parse, type ParserOptions } from "@babel/parser";
import type { Comment, Node, Program } from "@babel/types";
import { TextFault } from "../code/body.js";
import { nodesOf } from "./tree.js";

export interface Tree {
  program: Program;
  comments: Comment[];
  hasTypes: boolean;
}

const OPTIONS: ParserOptions = {
  sourceType: "module",
  allowReturnOutsideFunction: true,
  allowNewTargetOutsideFunction: true,
  allowUndeclaredExports: true,
  createParenthesizedExpressions: true,
  attachComment: false,
};
/** A function's body may declare a function twice, as a module may not. */
const AS_BODY: ParserOptions = {
  sourceType: "script",
  strictMode: true,
  allowAwaitOutsideFunction: true,
};

const READS_TWO_WAYS =
  "This reads both as comparisons and as type arguments. Put parentheses around each comparison, or leave the type arguments out.";

const TAKES_TYPE_ARGUMENTS = /^((Optional)?Call|New|TaggedTemplate|TSInstantiation)Expression$/;
const IS_TYPE =
  /^TS(TypeAnnotation|TypeParameter\w+|ExpressionWithTypeArguments|(Interface|TypeAlias)Declaration)$/;

function parseAs(text: string, options: ParserOptions): Tree {
  const { program, comments } = parse(text, { ...OPTIONS, ...options });
  return { program, comments: comments ?? [], hasTypes: options.plugins !== undefined };
}

function tryParse(text: string, options: ParserOptions): Tree | undefined {
  try {
    return parseAs(text, options);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

export const parseTypeScript = (text: string): Tree => parseAs(text, { plugins: ["typescript"] });

export const tryJavaScript = (text: string): Tree | undefined =>
  tryParse(text, {}) ?? tryParse(text, AS_BODY);

export const tryTypeScript = (text: string): Tree | undefined =>
  tryParse(text, { plugins: ["typescript"] });

/** Whether a child is code that runs, as a type and the name of a property are not. */
function isValue(child: Node, parent: Node): boolean {
  if (IS_TYPE.test(child.type) || ("typeAnnotation" in parent && parent.typeAnnotation === child)) {
    return false;
  }
  const name = ("key" in parent && parent.key) || ("property" in parent && parent.property);
  return name !== child || ("computed" in parent && parent.computed === true);
}

/** What stands between `<` and `>` after a callee. The first of these that any part is decides. */
const VERDICTS = ["types", "variables", "keywords", "literals", "classes"] as const;

type Verdict = (typeof VERDICTS)[number];

class Names {
  readonly #variables = new Set(["tools", "ALL_TOOLS"]);
  readonly #classes = new Set<string>();
  readonly #types = new Set<string>();

  constructor(program: Program, values: Node[]) {
    for (const node of values) if (node.type === "Identifier") this.#variables.add(node.name);
    for (const node of nodesOf(program)) {
      if (node.type === "ClassDeclaration" && node.id) this.#classes.add(node.id.name);
      else if (node.type === "NewExpression" && node.callee.type === "Identifier") {
        this.#classes.add(node.callee.name);
      } else if (node.type === "TSTypeParameter") this.#types.add(node.name);
      else if (node.type === "TSInterfaceDeclaration" || node.type === "TSTypeAliasDeclaration") {
        this.#types.add(node.id.name);
      }
    }
  }

  judge(typeArguments: Node, text: string): Verdict {
    // Nothing can be compared with `()`.
    if (/^\s*\(\s*\)/.test(text.slice(typeArguments.end ?? 0))) return "types";
    const parts = nodesOf(typeArguments).map((node) => this.#judgePart(node, text));
    return VERDICTS.find((verdict) => parts.includes(verdict)) ?? "literals";
  }

  #judgePart({ type, start, end }: Node, text: string): Verdict | undefined {
    if (/^TS(Null|Undefined)Keyword$/.test(type)) return undefined;
    if (type === "TSLiteralType") return "literals";
    if (/^TS(TypeQuery|TypeOperator|TypeLiteral|FunctionType|ArrayType)$/.test(type)) {
      return "types";
    }
    if (type !== "TSTypeReference" && !type.endsWith("Keyword")) return undefined;
    const [path = "", name = ""] = /^([^\s.<]+)\.?/.exec(text.slice(start ?? 0, end ?? 0)) ?? [];
    const isKnown = this.#variables.has(name) || name in globalThis;
    if (!isKnown || this.#types.has(name)) return "types";
    // A variable may be named `number`, but `f<number>(x)` is never meant to compare with it.
    if (type !== "TSTypeReference") return "keywords";
    const isClass =
      this.#classes.has(name) || (/^[A-Z].*[a-z]/.test(name) && !/^(Infinity|NaN)$/.test(name));
    return isClass && path === name ? "classes" : "variables";
  }
}

/** Throws Babel's error for a text that is neither, and a `TextFault` for one that could be either. */
export function parseEither(text: string): Tree {
  const plain = tryJavaScript(text);
  const typed = plain ? text.includes("<") && tryTypeScript(text) : parseTypeScript(text);
  if (!typed) return plain ?? parseTypeScript(text);
  const values = nodesOf(typed.program, isValue);
  const lists = values.flatMap((node) =>
    TAKES_TYPE_ARGUMENTS.test(node.type) && "typeParameters" in node
      ? (node.typeParameters ?? [])
      : [],
  );
  if (lists.length === 0) return plain ?? typed;

  const names = new Names(typed.program, values);
  const judged = lists.map((list) => {
    const at = list.start ?? 0;
    return { at, isSpaced: /\s/.test(text.charAt(at - 1)), verdict: names.judge(list, text) };
  });
  // With a space before `<`, a name that is no variable is a slip, which Node reports.
  const isTypeScript =
    !plain ||
    judged.some(({ verdict, isSpaced }) => !isSpaced && ["types", "keywords"].includes(verdict));
  // Nobody compares with a class, though Node would. And TypeScript would take a variable for a type.
  const doubtful = judged.find(({ isSpaced, verdict }) =>
    isTypeScript
      ? verdict === "variables" || (isSpaced && ["keywords", "literals"].includes(verdict))
      : verdict === "classes" && !isSpaced,
  );
  if (doubtful) throw new TextFault(READS_TWO_WAYS, doubtful.at);
  return isTypeScript ? typed : plain;
}
