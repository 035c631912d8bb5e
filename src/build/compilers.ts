// Finds where a module may compile code from a string, with `eval` or a constructor of functions.
import type { AnyNode, Program } from "acorn";
import type { GlobalUse } from "./global-uses.js";
import { isFunction, keyOf, type Parents, parentsIn } from "./tree.js";

const COMPILERS = new Set(["eval", "Function"]);
const GLOBAL_OBJECTS = new Set(["globalThis", "self", "window", "global"]);

/** Each place, with words for what it does, such as "calls eval". */
export function findCompilerUses(module: Program, uses: GlobalUse[]): [AnyNode, string][] {
  const parents = parentsIn(module);
  const globals = new Map<AnyNode | null | undefined, string>(
    uses.map(({ node }) => [node, node.name]),
  );

  /** The compiler that an expression gives, or that a property of a pattern takes. */
  function compilerAt(node: AnyNode): string | undefined {
    const name = globals.get(node);
    if (name) return COMPILERS.has(name) ? name : undefined;
    const [key = "", object] = [keyOf(node), objectReadBy(node, parents)];
    if (!object) return undefined;
    if (COMPILERS.has(key) && GLOBAL_OBJECTS.has(globals.get(object) ?? "")) return key;
    return key === "constructor" && isLikeFunction(object) ? "a function's constructor" : undefined;
  }

  /** Whether it is a function, or the prototype of one. */
  function isLikeFunction(node: AnyNode): boolean {
    if (isFunction(node) || node.type === "ClassExpression" || compilerAt(node)) return true;
    if (node.type === "CallExpression" && keyOf(node.callee) === "getPrototypeOf") {
      return node.arguments.some(isLikeFunction);
    }
    if (node.type !== "MemberExpression") return false;
    if (keyOf(node) === "constructor") return true;
    if (keyOf(node) === "prototype") return compilerAt(node.object) !== undefined;
    return keyOf(node) === "__proto__" && isLikeFunction(node.object);
  }

  const found: [AnyNode, string][] = [];
  for (const [node, parent] of parents) {
    const compiler = compilerAt(node);
    if (!compiler || isOnlyInspected(node, parents)) continue;
    found.push([node, `${isCalled(node, parent) ? "calls" : "uses"} ${compiler}`]);
  }
  return found.toSorted(([a], [b]) => a.start - b.start);
}

/** The `object` in `object.key` and in `const { key } = object`. */
function objectReadBy(node: AnyNode, parents: Parents): AnyNode | null | undefined {
  if (node.type === "MemberExpression") return node.object;
  const pattern = node.type === "Property" ? parents.get(node) : undefined;
  const holder = pattern?.type === "ObjectPattern" ? parents.get(pattern) : undefined;
  return holder?.type === "VariableDeclarator" ? holder.init : undefined;
}

const isCalled = (node: AnyNode, parent: AnyNode | undefined) =>
  !!parent &&
  (("callee" in parent && parent.callee === node) || ("tag" in parent && parent.tag === node));

function isOnlyInspected(node: AnyNode, parents: Parents): boolean {
  const parent = parents.get(node);
  if (parent?.type === "MemberExpression") {
    // `Function.call(…)` compiles, but `Function.call.bind(…)` only borrows a method of every function.
    return (
      !/^(call|apply|bind)$/.test(keyOf(parent) ?? "") || !isCalled(parent, parents.get(parent))
    );
  }
  if (parent?.type === "VariableDeclarator") return parent.id.type === "ObjectPattern";
  return /^(UnaryExpression|BinaryExpression|SwitchCase|IfStatement)$/.test(parent?.type ?? "");
}
