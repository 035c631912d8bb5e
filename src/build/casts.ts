// TypeScript reads `a + b as number * 2` as `(a + b) * 2`. With the type blanked, it is `a + b * 2`.
import { type AnyNode, parse, type Program } from "acorn";
import { lineOf } from "./syntax.js";
import { parentsIn } from "./tree.js";

/** These bind less tightly than a cast, so the cast never takes in what is on their left. */
const LOOSER = new Set(["==", "!=", "===", "!==", "&", "^", "|"]);

/** The line of the first cast whose operands are grouped in another way in `blanked`. */
export function findRegroupedCast(written: string, blanked: string): number | undefined {
  const tree = parseEitherKind(blanked);
  if (!tree) return undefined;
  const lines: number[] = [];
  for (const node of parentsIn(tree).keys()) {
    if (node.type !== "BinaryExpression" || LOOSER.has(node.operator)) continue;
    // A cast would have ended the right operand, so none can lie between that operand's parts.
    let part: AnyNode = node.right;
    for (; part.type === "BinaryExpression"; part = part.left) {
      const { left, right } = part;
      const erased = written
        .slice(left.end, right.start)
        .replace(/[a-z]/g, (letter, at: number) =>
          blanked[left.end + at] === letter ? " " : letter,
        );
      if (/\b(as|satisfies)\b/.test(erased)) lines.push(left.loc?.end.line ?? lineOf(left));
    }
  }
  return lines.toSorted((a, b) => a - b)[0];
}

/** Whoever uses the text next reports a syntax error. */
function parseEitherKind(text: string): Program | undefined {
  for (const sourceType of ["module", "commonjs"] as const) {
    try {
      return parse(text, {
        ecmaVersion: "latest",
        sourceType,
        locations: true,
        preserveParens: true,
      });
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  return undefined;
}
