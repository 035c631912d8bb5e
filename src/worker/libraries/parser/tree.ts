import type { Node } from "@babel/types";

export function childrenOf(node: Node): Node[] {
  const children: Node[] = [];
  for (const value of Object.values(node)) {
    if (typeof value !== "object" || value === null) continue;
    for (const child of Array.isArray(value) ? value : [value]) {
      if (typeof child?.type === "string") children.push(child);
    }
  }
  return children;
}

/** A node and all that it holds, but not the children that `enters` turns down. */
export function nodesOf(root: Node, enters = (_child: Node, _parent: Node) => true): Node[] {
  const nodes = [root];
  for (const node of nodes) {
    for (const child of childrenOf(node)) if (enters(child, node)) nodes.push(child);
  }
  return nodes;
}
