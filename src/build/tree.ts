// Walks a syntax tree, and edits the text that it was parsed from.
import type { AnyNode, Function as FunctionNode } from "acorn";

/** Every node beneath a root, with its parent. Outer nodes come first. */
export type Parents = ReadonlyMap<AnyNode, AnyNode>;

export interface Edit {
  start: number;
  end: number;
  text: string;
}

export function parentsIn(root: AnyNode): Parents {
  const parents = new Map<AnyNode, AnyNode>();
  // A list in place of recursion, since a long chain of operators is a very deep tree.
  const queue = [root];
  const add = (child: AnyNode | null | undefined, parent: AnyNode) => {
    if (typeof child?.type !== "string") return;
    parents.set(child, parent);
    queue.push(child);
  };
  for (const node of queue) {
    for (const value of Object.values(node)) {
      if (Array.isArray(value)) for (const child of value) add(child, node);
      else add(value, node);
    }
  }
  return parents;
}

export const isFunction = (node: AnyNode): node is AnyNode & FunctionNode => "params" in node;

/** The name in `object.name` or `object["name"]`, or the key of a property. */
export function keyOf(node: AnyNode | undefined): string | undefined {
  if (!node || !("computed" in node)) return undefined;
  const key = "key" in node ? node.key : node.property;
  if (key.type === "Literal") return String(key.value);
  return key.type === "Identifier" && !node.computed ? key.name : undefined;
}

export const replace = ({ start, end }: AnyNode, text: string): Edit => ({ start, end, text });
export const insert = (at: number, text: string): Edit => ({ start: at, end: at, text });

/** The edits must not overlap. Insertions at one place keep their order. */
export function applyEdits(text: string, edits: Edit[]): string {
  let [result, copied] = ["", 0];
  for (const edit of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(copied, edit.start) + edit.text;
    copied = edit.end;
  }
  return result + text.slice(copied);
}
