// What a schema says and a type cannot, as comments. None of its text can end up as code.
import { isRecord } from "../plumbing/schema.js";
import { holdingOf, type Schema } from "./keywords.js";

/** Controls, line separators and bidirectional marks, which can make text look like code. */
const INVISIBLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const visible = (text: string) =>
  text.replace(INVISIBLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
export const literal = (value: unknown) => visible(JSON.stringify(value));

export const indent = (text: string) => text.replace(/^(?=.)/gm, "  ");

/** The end is on a line of its own, since a directive such as `@ts-ignore` counts on the last. */
export function comment(text: unknown): string {
  if (typeof text !== "string" || text.trim() === "") return "";
  const lines = text.trim().replaceAll("*/", "*\\/").replaceAll("\t", "  ").split(/\r?\n/);
  return `/**\n${lines.map((line) => ` * ${visible(line)}`.trimEnd()).join("\n")}\n */\n`;
}

/** The type shows these, or they say nothing of a value. */
const UNTOLD =
  /^(\$.*|definitions|type|properties|required|(prefix|additional)?[iI]tems|(all|any|one)Of|const|enum|nullable|description|title|discriminator|externalDocs|xml)$/;
/** A longer one beside a format is a library's own spelling of that format. */
const MAX_FORMAT_PATTERN_LENGTH = 60;

function isWorthTelling(keyword: string, schema: Schema): boolean {
  const value = schema[keyword];
  if (UNTOLD.test(keyword) || !holdingOf(keyword, value)) return false;
  if (keyword === "pattern") {
    return !schema.format || String(value).length <= MAX_FORMAT_PATTERN_LENGTH;
  }
  // zod gives these to every integer.
  if (/^m(in|ax)imum$/.test(keyword)) return Math.abs(Number(value)) !== Number.MAX_SAFE_INTEGER;
  if (keyword === "additionalProperties") {
    const isInType = !schema.properties && !schema.required && !schema.patternProperties;
    return isRecord(value) && Object.keys(value).length > 0 && !isInType;
  }
  return keyword === "default" || value !== false;
}

/** Each keyword that the type leaves out, as a tag such as `@minimum 1`. */
export function tagsOf(schema: Schema): string[] {
  const told = Object.keys(schema).filter((keyword) => isWorthTelling(keyword, schema));
  const tags = told.map((key) =>
    schema[key] === true && key !== "default" ? `@${key}` : `@${key} ${literal(schema[key])}`,
  );
  const types = [schema.type].flat();
  return types.includes("integer") && !types.includes("number") ? ["@integer", ...tags] : tags;
}

/** A description and tags. One that has only tags takes one line, since a prompt has many. */
export function notes(descriptions: unknown[], tags: string[]): string {
  const texts = [...new Set(descriptions)].filter(
    (each) => typeof each === "string" && each.trim(),
  );
  if (texts.length > 0) return comment([...texts, tags.join(" ")].join("\n"));
  return tags.length > 0 ? `/** ${tags.join(" ").replaceAll("*/", "*\\/")} */\n` : "";
}
