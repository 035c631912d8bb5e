// Finds text that would run without an error, yet not do what its author plainly meant.
import type { Comment, Node } from "@babel/types";
import { blanked, Doubt } from "../code/body.js";
import { nodesOf } from "./tree.js";

const FUNCTIONS = ["ArrowFunctionExpression", "FunctionExpression", "FunctionDeclaration"];
const HAS_NO_EFFECT =
  /^(Identifier|\w+Literal|(Array|Object|Binary|Sequence|Member|OptionalMember)Expression)$/;

const unwrapped = (node: Node): Node =>
  node.type === "ParenthesizedExpression" ? unwrapped(node.expression) : node;

export const isFunction = (node: Node): boolean => FUNCTIONS.includes(unwrapped(node).type);

/** A value that ends a block, where nothing returns it. `{ total: 1 }` is such a block. */
function lostValue(node: Node | null | undefined): Node | undefined {
  switch (node?.type) {
    case "BlockStatement":
      return lostValue(node.body.at(-1));
    case "IfStatement":
      return lostValue(node.consequent) ?? lostValue(node.alternate);
    case "TryStatement":
      return lostValue(node.block) ?? lostValue(node.handler?.body);
    case "LabeledStatement":
      return node.body.type === "ExpressionStatement" ? node : undefined;
    case "ExpressionStatement":
      return HAS_NO_EFFECT.test(unwrapped(node.expression).type) ? node : undefined;
    default:
      return undefined;
  }
}

function functionsDefinedBy(statement: Node): { name: string; node: Node }[] {
  const node = (statement.type === "ExportNamedDeclaration" && statement.declaration) || statement;
  if (node.type === "FunctionDeclaration" && node.id) return [{ name: node.id.name, node }];
  if (node.type !== "VariableDeclaration") return [];
  return node.declarations.flatMap(({ id, init }) =>
    id.type === "Identifier" && init && isFunction(init)
      ? [{ name: id.name, node: { ...init, start: id.start ?? 0 } }]
      : [],
  );
}

function withoutComments(source: string, comments: Comment[]): string {
  let [kept, from] = ["", 0];
  for (const { start = 0, end = 0 } of comments) {
    kept += source.slice(from, start) + blanked(source.slice(start, end));
    from = end;
  }
  return kept + source.slice(from);
}

/** A function whose name stands nowhere outside itself. */
export function uncalledFunction(source: string, statements: Node[], comments: Comment[]) {
  const spans = new Map<string, { first: number; last: number }>();
  for (const { 0: word, index } of withoutComments(source, comments).matchAll(
    /[\p{ID_Continue}$]+/gu,
  )) {
    spans.set(word, { first: spans.get(word)?.first ?? index, last: index });
  }
  return statements.flatMap(functionsDefinedBy).findLast(({ name, node }) => {
    const span = spans.get(name);
    return span && span.first >= (node.start ?? 0) && span.last < (node.end ?? 0);
  });
}

function returnsValue(statement: Node): boolean {
  const ownNodes = nodesOf(statement, (_child, parent) => !("params" in parent));
  return ownNodes.some((node) => node.type === "ReturnStatement" && Boolean(node.argument));
}

/** These two are for statements that give no value. */
export function refuseLostValue(statements: Node[]): void {
  const lost = lostValue(statements.at(-1));
  if (!lost) return;
  const message =
    "This value ends a block, so it would be lost. Return it, as in `return { total }`.";
  throw new Doubt(message, lost.start ?? undefined);
}

export function refuseUncalled(source: string, statements: Node[], comments: Comment[]): void {
  const last = statements.at(-1)?.type;
  if (last === "ReturnStatement" || last === "ExpressionStatement") return;
  if (statements.some(returnsValue)) return;
  const uncalled = uncalledFunction(source, statements, comments);
  if (!uncalled) return;
  const message = `${uncalled.name} is defined but never called. End with \`return ${uncalled.name}()\`, or remove it.`;
  throw new Doubt(message, uncalled.node.start ?? undefined);
}
