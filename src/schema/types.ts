// JSON Schema as TypeScript. A keyword that has no counterpart goes into a comment.
import { isRecord } from "../plumbing/schema.js";
import { indent, literal, notes, tagsOf } from "./comments.js";
import { resolve, toDocument } from "./document.js";
import type { Schema } from "./keywords.js";

type Side = "input" | "output";
type Inner = Record<"bare" | "noted", (schema: unknown) => string>;

/** Deeper schemas are `unknown` from there on. */
const MAX_DEPTH = 32;
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function union(types: string[]): string {
  const distinct = [...new Set(types)];
  if (distinct.includes("unknown")) return "unknown";
  return distinct.length > 1 ? `(${distinct.join(" | ")})` : (distinct[0] ?? "never");
}

/** The schemas that apply to the same value as this one. */
function membersOf(root: unknown, { $ref, anyOf, oneOf, allOf }: Schema): Schema[] {
  return [resolve(root, $ref), ...[anyOf, oneOf, allOf].flatMap(listOf)].filter(isRecord);
}

/** TypeScript refuses an alias that is its own member with no object or array in between. */
class Loops {
  readonly #root: unknown;
  readonly #seen = new Set<Schema>();
  readonly #closers = new Set<Schema>();

  constructor(root: unknown) {
    this.#root = root;
  }

  /** True for at least one schema of each loop. Each schema is walked once, whoever asks. */
  isClosedBy(target: Schema): boolean {
    const open = new Set<Schema>();
    const stack = [{ schema: target, isLeft: false }];
    for (let top; (top = stack.pop());) {
      const { schema, isLeft } = top;
      if (isLeft) open.delete(schema);
      else if (open.has(schema)) this.#closers.add(schema);
      if (this.#seen.has(schema)) continue;
      this.#seen.add(schema);
      open.add(schema);
      stack.push({ schema, isLeft: true });
      for (const each of membersOf(this.#root, schema)) stack.push({ schema: each, isLeft: false });
    }
    return this.#closers.has(target);
  }
}

/** The one member beside `null`, if a schema is no more than that member. */
function wrappedBy({ anyOf, oneOf, allOf }: Schema): Schema | undefined {
  const members = [anyOf, oneOf, allOf].flatMap(listOf);
  const [only, another] = members.filter((each) => Object(each).type !== "null");
  return isRecord(only) && another === undefined ? only : undefined;
}

/** The comment of a schema, with that of any member that it only wraps. */
function notesOf(schema: unknown): string {
  const layers: Schema[] = [];
  for (let layer = schema; isRecord(layer); layer = wrappedBy(layer)) layers.push(layer);
  return notes(
    layers.map(({ description }) => description),
    layers.flatMap(tagsOf),
  );
}

/** The types of one schema document. Each target of a `$ref` becomes an alias. */
class Translation {
  readonly aliases = new Map<Schema, string>();
  readonly #root: unknown;
  readonly #name: string;
  readonly #side: Side;
  readonly #loops: Loops;

  constructor(root: unknown, name: string, side: Side) {
    this.#root = root;
    this.#name = name;
    this.#side = side;
    this.#loops = new Loops(root);
  }

  /** For a place that has no comment of its own, such as an array's items. */
  notedTypeOf(schema: unknown, depth = 0): string {
    const [noted, type] = [notesOf(schema), this.typeOf(schema, depth)];
    return noted ? `(${noted.trimEnd()} ${type})` : type;
  }

  typeOf(schema: unknown, depth = 0): string {
    if (schema === false) return "never";
    if (!isRecord(schema) || depth > MAX_DEPTH) return "unknown";
    const inner: Inner = {
      bare: (each) => this.typeOf(each, depth + 1),
      noted: (each) => this.notedTypeOf(each, depth + 1),
    };
    const member = wrappedBy(schema) ? inner.bare : inner.noted;
    const parts = [
      this.#ownType(schema, inner),
      this.#reference(schema.$ref),
      ...[schema.anyOf, schema.oneOf].filter(Array.isArray).map((list) => union(list.map(member))),
      ...listOf(schema.allOf).map(member),
    ].filter((part) => part !== "unknown");
    const type = parts.length > 1 ? `(${parts.join(" & ")})` : (parts[0] ?? "unknown");
    return schema.nullable === true ? union([type, "null"]) : type;
  }

  #reference(reference: unknown): string {
    const target = resolve(this.#root, reference);
    if (!isRecord(target)) return this.typeOf(target);
    const known = this.aliases.get(target);
    if (known !== undefined) return known;
    if (this.#loops.isClosedBy(target)) return "unknown";
    const alias = `${this.#name}$${this.aliases.size + 1}`;
    this.aliases.set(target, alias);
    return alias;
  }

  #ownType(schema: Schema, inner: Inner): string {
    if ("const" in schema) return literal(schema.const);
    if (Array.isArray(schema.enum)) return union(schema.enum.map(literal));
    const implied = schema.properties || schema.required ? "object" : undefined;
    const types = [...new Set([schema.type ?? implied].flat())].map((type) => {
      if (type === "object") {
        return objectType(schema, inner, schema === this.#root && this.#side === "input");
      }
      if (type === "array") return arrayType(schema, inner.noted);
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

/** The schemas that may list further fields under some condition. The one under `if` lists none. */
function conditionsOf(schema: Schema): Schema[] {
  const { dependentSchemas, dependencies, allOf } = schema;
  const dependent = [dependentSchemas, dependencies].flatMap((each) => Object.values(Object(each)));
  const branches = [schema, ...listOf(allOf)]
    .filter(isRecord)
    .flatMap((each) => [each.then, each.else]);
  return [...branches, ...dependent].filter(isRecord);
}

const propertiesOf = ({ properties }: Schema) =>
  Object.entries(isRecord(properties) ? properties : {});
const requiredBy = ({ required }: Schema) =>
  listOf(required).filter((name) => typeof name === "string");

/**
 * Whether only the named fields are allowed. engine/unlisted.ts refuses the others. It also refuses a
 * key that matches no pattern, which only the tag `@patternProperties` can tell.
 */
function isClosed(schema: Schema, isWholeInput: boolean): boolean {
  const others = schema.additionalProperties ?? schema.unevaluatedProperties;
  if (Object.keys(Object(schema.patternProperties)).length > 0) return false;
  if (others !== undefined) return others === false;
  return propertiesOf(schema).length > 0 || (isWholeInput && isRecord(schema.properties));
}

function objectType(schema: Schema, inner: Inner, isWholeInput: boolean): string {
  const properties = new Map(propertiesOf(schema));
  const required = new Set(requiredBy(schema));
  const conditions = conditionsOf(schema);
  const conditional = [
    ...conditions.flatMap(propertiesOf),
    ...[...required, ...conditions.flatMap(requiredBy)].map((name) => [name, true] as const),
  ];
  const counts = Map.groupBy(conditional, ([name, property]) => property !== true && name);
  for (const [name, property] of conditional) {
    if (!properties.has(name)) {
      properties.set(name, counts.get(name)?.length === 1 ? property : true);
    }
  }
  const members = [...properties].map(([name, property]) => {
    const key =
      (/^[A-Za-z_]\w*$/.test(name) ? name : literal(name)) + (required.has(name) ? "" : "?");
    return `${notesOf(property)}${key}: ${inner.bare(property)};`;
  });
  const isMap = members.length === 0 && !schema.patternProperties;
  if (!isClosed(schema, isWholeInput)) {
    members.push(`[key: string]: ${isMap ? inner.noted(schema.additionalProperties) : "unknown"};`);
  } else if (isMap) members.push("[key: string]: never;");
  return `{\n${indent(members.join("\n"))}\n}`;
}

/** The schema's type, and the declarations that it needs, whose names start with `name`. */
export function translateSchema(given: unknown, name: string, side: Side) {
  const schema = isRecord(given) ? toDocument(given) : given;
  const translation = new Translation(schema, name, side);
  const type = translation.notedTypeOf(schema);
  const aliases: string[] = [];
  // The map grows while it is walked.
  for (const [target, alias] of translation.aliases) {
    aliases.push(`${notesOf(target)}type ${alias} = ${translation.typeOf(target)};\n`);
  }
  return { type, aliases };
}
