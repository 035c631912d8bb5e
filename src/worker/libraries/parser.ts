// The library that reads TypeScript, and JavaScript whose form V8 alone could not tell. It runs in a
// context of its own: see src/worker/sandbox.ts.
import type { Comment, Node } from "@babel/types";
import { type Body, Doubt, type Parsed, placeOf, type Reading, TextFault } from "./code/body.js";
import { unfencedAsInVersion1 } from "./code/version-1.js";
import { eraseTypes, isTypeOnly } from "./parser/erase-types.js";
import { parseEither, parseTypeScript } from "./parser/language.js";
import {
  isFunction,
  refuseLostValue,
  refuseUncalled,
  uncalledFunction,
} from "./parser/lost-work.js";
import { unwrapMarkdown } from "./parser/markdown.js";

const HEAD = ";return (";
const ONLY_CODE = "Send only JavaScript or TypeScript, with any explanation in comments.";
const TOO_DEEP =
  "The code is nested too deeply to be parsed. Write it with fewer levels of brackets.";

/** The part of the last statement that gives the text's value, if there is one. */
function valueNode(statements: Node[]): Node | undefined {
  const last = statements.at(-1);
  if (last?.type === "ExportDefaultDeclaration") return last.declaration;
  const inner = (last?.type === "ExportNamedDeclaration" && last.declaration) || last;
  if (inner?.type === "FunctionDeclaration") {
    return statements.every((node) => node === last || node.type === "Directive")
      ? inner
      : undefined;
  }
  if (last?.type === "Directive") return last.value;
  return last?.type === "ExpressionStatement" ? last.expression : undefined;
}

/** The name of a default export that is not last, unless the text calls it itself. */
function earlyDefault(source: string, statements: Node[], comments: Comment[]): string | undefined {
  const exported = statements.find((node) => node.type === "ExportDefaultDeclaration");
  if (!exported || exported === statements.at(-1)) return undefined;
  const { declaration } = exported;
  if (declaration.type !== "FunctionDeclaration" || !declaration.id) {
    throw new TextFault("Put the default export last.", exported.start ?? undefined);
  }
  return uncalledFunction(source, [declaration], comments)?.name;
}

function read(text: string, { returnsLast, keepsMeaning }: Reading): Body {
  const { program, comments, hasTypes } = keepsMeaning ? parseEither(text) : parseTypeScript(text);
  const source = eraseTypes(text, program, hasTypes ? comments : [], keepsMeaning);
  const statements = [...program.directives, ...program.body].filter(
    (node) => node.type !== "EmptyStatement" && !isTypeOnly(node),
  );
  const isEmpty = statements.length === 0;
  if (!returnsLast) {
    refuseUncalled(source, statements, comments);
    return { source, isEmpty };
  }
  const entry = earlyDefault(source, statements, comments);
  if (entry) return { source: `${source}\n;return ${entry}`, callsValue: true };
  const node = valueNode(statements);
  if (!node) {
    refuseLostValue(statements);
    refuseUncalled(source, statements, comments);
    return { source, isEmpty };
  }
  const at = node.start ?? 0;
  const value = source.slice(at, node.end ?? at).replace(/;$/, "");
  return {
    source: `${source.slice(0, at)}${HEAD}${value})`,
    inserted: { at, length: HEAD.length },
    callsValue: isFunction(node) || statements.at(-1)?.type === "ExportDefaultDeclaration",
  };
}

function faultOf(error: unknown, text: string): TextFault {
  if (error instanceof TextFault) return error;
  if (error instanceof RangeError) return new TextFault(TOO_DEEP);
  if (!(error instanceof SyntaxError && "pos" in error)) throw error;
  const message = error.message.replace(/\.? \(\d+:\d+\)$/, "");
  const isProse = /^\s*\p{Lu}[\p{L}'\u2019]*[,!]? \p{L}/u.test(text);
  return new TextFault(isProse ? `${message}. ${ONLY_CODE}` : message, Number(error.pos));
}

export default function toBody(text: string, reading: Reading): Parsed {
  let [code, indent] = [text, 0];
  try {
    if (!reading.keepsMeaning) code = unfencedAsInVersion1(text);
    else if (reading.returnsLast) ({ code, indent } = unwrapMarkdown(text));
    return { ...read(code, reading), indent };
  } catch (error) {
    const { message, at } = faultOf(error, text);
    const place = typeof at === "number" ? placeOf(code, at, indent) : at;
    return { fault: message, place, isDoubt: error instanceof Doubt };
  }
}
