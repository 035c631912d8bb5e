// The forms of code and of names that Cloudflare's executors accept. Its own functions for these are
// exported only from an entry that does not load on Node.
import { type Node, parse } from "acorn";

const FENCED = /^```[a-z]*[^\S\n]*\n(.*)```$/s;

const RESERVED_WORDS = new Set(
  `abstract arguments await boolean break byte case catch char class const continue debugger default
  delete do double else enum eval export extends false final finally float for function goto if
  implements import in instanceof int interface let long native new null package private protected
  public return short static super switch synchronized this throw throws transient true try typeof
  undefined var void volatile while with yield`.split(/\s+/),
);

/** The name under which Cloudflare declares a tool to the model. */
export function declaredName(toolName: string): string {
  const name = toolName.replace(/[-.\s]/g, "_").replace(/[^\w$]/g, "");
  if (!/^\D/.test(name)) return `_${name}`;
  return RESERVED_WORDS.has(name) ? `${name}_` : name;
}

function statementsOf(source: string) {
  try {
    return parse(source, { ecmaVersion: "latest", sourceType: "module" }).body;
  } catch {
    return []; // It has a `return` and is a body already, or the cell will report its fault.
  }
}

/** A lone function is called. Of other statements, a last expression gives the value. */
export function asFunctionBody(code: string): string {
  const source = FENCED.exec(code.trim())?.[1] ?? code;
  const statements = statementsOf(source);
  const last = statements.at(-1);
  if (!last) return source;
  const valueOf = (node: Node) => `return (${source.slice(node.start, node.end)})`;

  if (statements.length === 1) {
    const isExport = last.type === "ExportDefaultDeclaration";
    const statement = isExport ? last.declaration : last;
    const node = statement.type === "ExpressionStatement" ? statement.expression : statement;
    if (node.type === "ArrowFunctionExpression" || node.type === "FunctionDeclaration") {
      return `${valueOf(node)}();`;
    }
    if (isExport) return valueOf(node);
  }
  if (last.type !== "ExpressionStatement") return source;
  return `${source.slice(0, last.start)};${valueOf(last.expression)}`;
}
