// Rewrites what people and other tools write, such as OpenAPI 3.0, as standard JSON Schema.
import { isRecord } from "../../plumbing/schema.js";
import { mapSubschemas } from "../document.js";
import { type Draft, holdingOf, type Schema } from "../keywords.js";
import { withStrictSyntax } from "./patterns.js";

/** The keywords, apart from `type`, that can refuse `null`. */
const JUDGES_NULL = [
  "$ref",
  "allOf",
  "anyOf",
  "oneOf",
  "not",
  "enum",
  "const",
  "if",
  "then",
  "else",
];
const NOT_IN_URI = /[^\w!#$%&'()*+,./:;=?@~-]|%(?![\da-f]{2})/giu;

function take(schema: Schema, keys: string[]): Schema {
  const taken = keys.filter((key) => key in schema).map((key) => [key, schema[key]]);
  for (const key of keys) delete schema[key];
  return Object.fromEntries(taken);
}

function alsoRequire(schema: Schema, other: Schema): void {
  schema.allOf = [...(Array.isArray(schema.allOf) ? schema.allOf : []), other];
}

function allowNull(schema: Schema): void {
  if ("type" in schema) schema.type = [schema.type, "null"].flat();
  const judges = take(schema, JUDGES_NULL);
  if (Object.keys(judges).length > 0) schema.anyOf = [{ type: "null" }, judges];
}

function useNumericBounds(schema: Schema): void {
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof schema[flag] !== "boolean") continue;
    if (schema[flag] && bound in schema) schema[flag] = schema[bound];
    else delete schema[flag];
  }
}

/** A schema that names no draft often has these in their older form. */
function useNewerForms(schema: Schema, draft: Draft): void {
  if (draft === "2020-12" && Array.isArray(schema.items)) {
    const { items, additionalItems = true } = take(schema, ["items", "additionalItems"]);
    Object.assign(schema, { prefixItems: items, items: additionalItems });
  }
  if (draft === "draft-07" || !isRecord(schema.dependencies)) return;
  const needs = Object.entries(schema.dependencies).map(([name, need]) => [
    name,
    Array.isArray(need) ? { required: need } : need,
  ]);
  alsoRequire(schema, { dependentSchemas: Object.fromEntries(needs) });
}

function useStrictPatterns(schema: Schema): void {
  const { pattern, patternProperties } = schema;
  if (typeof pattern === "string") schema.pattern = withStrictSyntax(pattern);
  if (!isRecord(patternProperties)) return;
  schema.patternProperties = Object.fromEntries(
    Object.entries(patternProperties).map(([key, inner]) => [withStrictSyntax(key), inner]),
  );
  // It runs the same patterns, so it goes last: by then trace.ts has weighed what they cost.
  Object.assign(schema, take(schema, ["additionalProperties"]));
}

function useStrictReferences(schema: Schema, draft: Draft): void {
  const { $id, $ref } = schema;
  // Generators write a part's own place as its id.
  if (typeof $id === "string" && /^#(\/|$)/.test($id)) delete schema.$id;
  if (typeof $ref !== "string") return;
  schema.$ref = $ref.toWellFormed().replace(NOT_IN_URI, encodeURIComponent);
  if (draft !== "draft-07") return;
  // Draft 7 ignores all that stands beside a `$ref`, but a reference must still find what it defines.
  const { $ref: target, ...kept } = take(schema, ["$ref", "nullable", "definitions", "$defs"]);
  take(
    schema,
    Object.keys(schema).filter((key) => key === "$id" || holdingOf(key, schema[key])),
  );
  Object.assign(schema, kept, { allOf: [{ $ref: target }] });
}

/** `ignored` names keywords to leave out. */
export function toStandard(given: unknown, draft: Draft, ignored: string[]): unknown {
  if (!isRecord(given)) return given;
  const schema = mapSubschemas(given, (inner) => toStandard(inner, draft, ignored));
  // A `$vocabulary` would define a dialect for every later schema, and an example may look like one.
  take(schema, ["$schema", "$vocabulary", "default", "examples", "example", ...ignored]);
  useStrictReferences(schema, draft);
  useNumericBounds(schema);
  useNewerForms(schema, draft);
  useStrictPatterns(schema);
  if (schema.nullable === true) allowNull(schema);
  return schema;
}
