// JSON Schema as TypeScript. A keyword that has no counterpart widens the type, up to `unknown`.
// Whatever the schema says ends up in a comment or a JSON literal, never in code.
import { unescape } from "node:querystring";
import { isRecord } from "../plumbing/schema.js";

type Schema = Record<string, unknown>;

/** Deeper schemas are `unknown` from there on. */
const MAX_DEPTH = 32;
/** Controls, line separators and bidirectional marks, which can make text look like code. */
const INVISIBLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const visible = (text: string) =>
  text.replace(INVISIBLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
const literal = (value: unknown) => visible(JSON.stringify(value));
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const indent = (text: string) => text.replace(/^(?=.)/gm, "  ");

/** The end is on a line of its own, since a directive such as `@ts-ignore` counts on the last. */
export function comment(text: unknown): string {
  if (typeof text !== "string" || text.trim() === "") return "";
  const lines = text.trim().replaceAll("*/", "*\\/").replaceAll("\t", "  ").split(/\r?\n/);
  return `/**\n${lines.map((line) => ` * ${visible(line)}`.trimEnd()).join("\n")}\n */\n`;
}

function union(types: string[]): string {
  const distinct = [...new Set(types)];
  if (distinct.includes("unknown")) return "unknown";
  return distinct.length > 1 ? `(${distinct.join(" | ")})` : (distinct[0] ?? "never");
}

/** Follows a JSON pointer within the document. No other reference is looked up. */
function resolve(root: unknown, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  let node = root;
  for (const step of unescape(reference).split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    if (typeof node !== "object" || node === null || !Object.hasOwn(node, key)) return undefined;
    node = Reflect.get(node, key);
  }
  return node;
}

/** TypeScript refuses an alias that is its own member with no object or array in between. */
function isOwnMember(root: unknown, target: Schema): boolean {
  const reached = new Set([target]);
  for (const { $ref, anyOf, oneOf, allOf } of reached) {
    for (const member of [resolve(root, $ref), ...[anyOf, oneOf, allOf].flatMap(listOf)]) {
      if (member === target) return true;
      if (isRecord(member)) reached.add(member);
    }
  }
  return false;
}

/** The types of one schema document. Each target of a `$ref` becomes an alias. */
class Translation {
  readonly aliases = new Map<Schema, string>();
  readonly #root: unknown;
  readonly #name: string;

  constructor(root: unknown, name: string) {
    this.#root = root;
    this.#name = name;
  }

  typeOf(schema: unknown, depth = 0): string {
    if (schema === false) return "never";
    if (!isRecord(schema) || depth > MAX_DEPTH) return "unknown";
    const inner = (each: unknown) => this.typeOf(each, depth + 1);
    const parts = [
      this.#ownType(schema, inner),
      this.#reference(schema.$ref),
      ...[schema.anyOf, schema.oneOf].filter(Array.isArray).map((list) => union(list.map(inner))),
      ...listOf(schema.allOf).map(inner),
    ].filter((part) => part !== "unknown");
    const type = parts.length > 1 ? `(${parts.join(" & ")})` : (parts[0] ?? "unknown");
    return schema.nullable === true ? union([type, "null"]) : type;
  }

  #reference(reference: unknown): string {
    const target = resolve(this.#root, reference);
    if (!isRecord(target)) return this.typeOf(target);
    const known = this.aliases.get(target);
    if (known !== undefined) return known;
    if (isOwnMember(this.#root, target)) return "unknown";
    const alias = `${this.#name}$${this.aliases.size + 1}`;
    this.aliases.set(target, alias);
    return alias;
  }

  #ownType(schema: Schema, inner: (schema: unknown) => string): string {
    if ("const" in schema) return literal(schema.const);
    if (Array.isArray(schema.enum)) return union(schema.enum.map(literal));
    const implied = schema.properties || schema.required ? "object" : undefined;
    const types = [...new Set([schema.type ?? implied].flat())].map((type) => {
      if (type === "object") return objectType(schema, inner);
      if (type === "array") return arrayType(schema, inner);
      if (type === "integer" || type === "number") return "number";
      return type === "string" || type === "boolean" || type === "null" ? type : "unknown";
    });
    return union(types);
  }
}

function arrayType({ items, prefixItems, ...schema }: Schema, inner: (each: unknown) => string) {
  const [first, rest] = Array.isArray(items)
    ? [items, schema.additionalItems]
    : [listOf(prefixItems), items];
  if (first.length === 0) return `${inner(rest)}[]`;
  const least = typeof schema.minItems === "number" ? schema.minItems : 0;
  const members = first.map((item, index) => inner(item) + (index < least ? "" : "?"));
  if (rest !== false && schema.maxItems !== first.length) members.push(`...${inner(rest)}[]`);
  return `[${members.join(", ")}]`;
}

/** Listed properties are the only ones unless the schema speaks of others, so a typo is caught. */
function objectType(schema: Schema, inner: (each: unknown) => string): string {
  const properties = new Map(Object.entries(isRecord(schema.properties) ? schema.properties : {}));
  const required = new Set(listOf(schema.required).filter((name) => typeof name === "string"));
  const isMap = properties.size === 0;
  for (const name of required) if (!properties.has(name)) properties.set(name, true);
  const members = [...properties].map(([name, property]) => {
    const key =
      (/^[A-Za-z_]\w*$/.test(name) ? name : literal(name)) + (required.has(name) ? "" : "?");
    return `${comment(isRecord(property) && property.description)}${key}: ${inner(property)};`;
  });
  const { additionalProperties: others, patternProperties } = schema;
  if (members.length === 0 && !patternProperties) members.push(`[key: string]: ${inner(others)};`);
  else if (patternProperties || (others ?? isMap)) members.push("[key: string]: unknown;");
  return `{\n${indent(members.join("\n"))}\n}`;
}

/** The schema's type, and the declarations that it needs, whose names start with `name`. */
export function translateSchema(schema: unknown, name: string) {
  const translation = new Translation(schema, name);
  const type = translation.typeOf(schema);
  const aliases: string[] = [];
  // The map grows while it is walked.
  for (const [target, alias] of translation.aliases) {
    aliases.push(`${comment(target.description)}type ${alias} = ${translation.typeOf(target)};\n`);
  }
  return { type, aliases };
}
