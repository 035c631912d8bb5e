// Takes a model's code out of its Markdown. Fences are found by CommonMark's rules, and the text
// around one is dropped only if it cannot be code.
import type { Node } from "@babel/types";
import { blanked, LONE_SPAN, MAYBE_FENCE, TextFault } from "../code/body.js";
import { tryJavaScript, tryTypeScript } from "./language.js";
import { nodesOf } from "./tree.js";

const ONE_BLOCK = "Send one block of code, and not several.";
const CODE_OUTSIDE =
  "This looks like code, and is outside the Markdown fence. Send only the code, with no fence. Inside a template literal, write each backtick as \\`.";
const ONLY_A_SPAN =
  "This is only a string in backticks. Send the code without them, or put `return` before the string.";

/** Any indentation, since a fence may be in a list. Code that follows on the line is kept. */
const OPENING =
  /^([ \t]*)(`{3,}|~{3,})(?:[ \t]*[\w+#-]+(?:[ \t]+[\w-]+="[^"\n`]*")*(?=[ \t]*$)|(?:[jt]sx?|javascript|typescript)(?= ))?/m;
const CODE_SPAN = /(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)/g;
const LINK_TARGET = /\]\(https?:[^\s()]*\)/g;
/** An open template or comment, a brace, an assignment, a call, an ending, or a statement's first word. */
const SIGN_OF_CODE =
  /[`{}=]|(^|\s)\/\*|\*\/\s*$|[\w$)\]]\((?!s\))|\.[\w$]+\s+\(.*\)\s*$|[;([]\s*$|^\s*(await|const|let|var|return|throw|function|async|export|import|(if|for|while)\s*\()(?![\w'])/;
/** Such as "Done" or "Note: untested", which are JavaScript too. */
const BARE_WORDS = /^\s*(- )?[\p{Lu}\p{Lo}]\p{L}*(: \p{L}+)?\s*$/u;

/** A fence can be JavaScript too, as an empty template or as three operators. Nobody means that. */
function isWholeProgram(text: string): boolean {
  const tree = tryJavaScript(text) ?? tryTypeScript(text);
  const tildes = /~{3,}[ \t]*$/my;
  function isInFence({ type, start }: Node): boolean {
    const at = (tildes.lastIndex = start ?? 0);
    if (type === "UnaryExpression") return tildes.test(text);
    return type === "TemplateLiteral" && [at, at - 1].some((each) => text.startsWith("```", each));
  }
  return tree !== undefined && !nodesOf(tree.program).some(isInFence);
}

function refuseCode(text: string, from: number, to: number): void {
  for (const { 0: line, index } of text.slice(from, to).matchAll(/\S.*/g)) {
    const isCode =
      SIGN_OF_CODE.test(line.replace(CODE_SPAN, "span").replace(LINK_TARGET, "]")) ||
      (!BARE_WORDS.test(line) && (tryJavaScript(line)?.program.body.length ?? 0) > 0);
    if (isCode) throw new TextFault(CODE_OUTSIDE, from + index);
  }
}

/** Every line stays where it was. As in CommonMark, each loses the indentation that its fence has. */
export function unwrapMarkdown(text: string): { code: string; indent: number } {
  if (LONE_SPAN.test(text)) throw new TextFault(ONLY_A_SPAN, text.indexOf("`"));
  const opening = OPENING.exec(text);
  if (!opening || isWholeProgram(text)) return { code: text, indent: 0 };
  const { 0: head, 1: margin = "", 2: fence = "", index } = opening;
  const start = index + head.length;
  const rest = text.slice(start);
  // Only the closing fence was sent.
  if (rest.trim() === "" && head.trim() === fence) return { code: text.slice(0, index), indent: 0 };

  const mark = `${fence}${fence.charAt(0)}*`;
  const closing =
    new RegExp(`(?<=[\\n\\r])[ \\t]{0,${margin.length + 3}}${mark}[ \\t]*$`, "m").exec(rest) ??
    new RegExp(`(?<!${fence.charAt(0)})${mark}\\s*$`).exec(rest);
  const end = start + (closing?.index ?? rest.length);
  const after = end + (closing?.[0].length ?? 0);
  const another = MAYBE_FENCE.exec(text.slice(after));
  if (another) throw new TextFault(ONE_BLOCK, after + another.index);
  refuseCode(text, 0, index);
  refuseCode(text, after, text.length);
  const code = blanked(text.slice(0, start)) + text.slice(start, end);
  if (margin === "") return { code, indent: 0 };
  const indentation = new RegExp(`^[ \\t]{1,${margin.length}}`, "gm");
  return { code: code.replace(indentation, ""), indent: margin.length };
}
