// What each keyword of JSON Schema holds, and what can be seen to be wrong by reading a schema. A
// validator takes a misplaced value or a misspelt keyword for "anything goes", and says nothing.
import { nearest } from "../plumbing/nearest.js";
import { isRecord } from "../plumbing/schema.js";

export type Schema = Record<string, unknown>;

/** The schema is at fault, and not the value. */
export class SchemaFault extends Error {
  override readonly name = "SchemaFault";

  /** The engine's bundle has a copy of this class. */
  static override [Symbol.hasInstance](value: unknown): value is SchemaFault {
    return Object(value).name === "SchemaFault";
  }
}

const words = (text: string) => text.split(/\s+/);

const KEYWORDS = {
  schema: words(`additionalItems additionalProperties contains contentSchema else if items not
    propertyNames then unevaluatedItems unevaluatedProperties`),
  list: words("allOf anyOf oneOf prefixItems"),
  map: words("$defs definitions dependencies dependentSchemas patternProperties properties"),
  number: words(`maximum minimum exclusiveMaximum exclusiveMinimum multipleOf maxContains maxItems
    maxLength maxProperties minContains minItems minLength minProperties`),
  text: words("$anchor $dynamicAnchor $dynamicRef $id $recursiveRef $ref $schema format pattern"),
  flag: words("$recursiveAnchor nullable uniqueItems"),
  data: words("const dependentRequired enum required type"),
  /** These check nothing, and are meant not to. The last four are OpenAPI's. */
  note: words(`$comment $vocabulary contentEncoding contentMediaType default deprecated description
    examples readOnly title writeOnly discriminator example externalDocs xml`),
};

type Holding = keyof typeof KEYWORDS;

const HOLDINGS = new Map(
  Object.entries(KEYWORDS).flatMap(([holding, names]) => names.map((name) => [name, holding])),
);

/** Those whose loss would let more values through. Draft 4's `id` is no slip for `$id`. */
export const CHECKING_KEYWORDS = [...HOLDINGS.keys()].filter(
  (name) =>
    HOLDINGS.get(name) !== "note" && !/^(\$(?!ref)|definitions|contentSchema|nullable)/.test(name),
);

/** Undefined for a word that is no keyword. */
export function holdingOf(keyword: string, value: unknown): Holding | undefined {
  if (keyword === "items" && Array.isArray(value)) return "list";
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- they are the table's keys
  return HOLDINGS.get(keyword) as Holding | undefined;
}

const TYPES: unknown[] = words("array boolean integer null number object string");
const CHECKED_FORMATS =
  words(`date date-time time duration email idn-email hostname idn-hostname ipv4
  ipv6 uri uri-reference iri iri-reference uri-template uuid json-pointer relative-json-pointer regex`);
const OPENAPI_FORMATS = words("int32 int64 float double byte binary password");
const NEWER_THAN_DRAFT_7 = words(`$anchor $recursiveAnchor $recursiveRef dependentRequired
  dependentSchemas maxContains minContains unevaluatedItems unevaluatedProperties`);
const ONLY_IN_2020 = words("$dynamicAnchor $dynamicRef prefixItems");

export type Draft = "draft-07" | "2019-09" | "2020-12";

/** Drafts 4 and 6 are read as draft 7, which only adds to them. */
export function draftOf({ $schema }: Schema): Draft {
  const name = typeof $schema === "string" ? $schema : "";
  if (/draft-0\d/.test(name)) return "draft-07";
  return name.includes("2019-09") ? "2019-09" : "2020-12";
}

/** Each value that stands where a schema belongs, with its place. None in `seen` is entered again. */
export function schemasIn(
  root: unknown,
  seen = new Set<unknown>(),
): [place: string, schema: unknown][] {
  const found: [string, unknown][] = [["", root]];
  for (const [place, schema] of found) {
    if (seen.has(schema)) continue;
    seen.add(schema);
    for (const [key, value] of isRecord(schema) ? Object.entries(schema) : []) {
      const holding = holdingOf(key, value);
      if (holding === "schema") found.push([`${place}.${key}`, value]);
      if (holding !== "list" && holding !== "map") continue;
      for (const [name, inner] of Object.entries(Object(value))) {
        if (key === "dependencies" && Array.isArray(inner)) continue;
        found.push([`${place}.${key}.${name}`, inner]);
      }
    }
  }
  return found;
}

const isNames = (value: unknown) =>
  Array.isArray(value) && value.every((name) => typeof name === "string");

/** What a keyword must hold, if it holds something else. */
export function expectationOf(keyword: string, value: unknown): string | undefined {
  const unless = (isRight: boolean, expected: string) => (isRight ? undefined : expected);
  if (keyword === "type") {
    const isType = [value].flat().every((name) => TYPES.includes(name));
    return unless(isType, `one or more of ${TYPES.join(", ")}, and not ${JSON.stringify(value)}`);
  }
  if (keyword === "required") return unless(isNames(value), "a list of names");
  if (keyword === "dependentRequired") {
    return unless(isRecord(value) && Object.values(value).every(isNames), "lists of names");
  }
  if (keyword === "multipleOf") return unless(typeof value === "number" && value > 0, "above 0");
  if (keyword.startsWith("exclusive") && typeof value === "boolean") return undefined;
  const holding = keyword === "enum" ? "list" : holdingOf(keyword, value);
  if (holding === "number") return unless(typeof value === "number", "a number");
  if (holding === "text") return unless(typeof value === "string", "text");
  if (holding === "flag") return unless(typeof value === "boolean", "true or false");
  if (holding === "list") return unless(Array.isArray(value), "a list");
  return holding === "map" ? unless(isRecord(value), "an object") : undefined;
}

const quoted = (place: string): string => JSON.stringify(`input${place}`);

/** Throws if the schema is none, as far as that can be seen without compiling it. */
export function requireSchema(root: Schema): void {
  const keys = Object.keys(root);
  if (keys.length > 0 && !keys.some((key) => HOLDINGS.has(key))) {
    throw new SchemaFault("it has no keyword of JSON Schema");
  }
  for (const [place, schema] of schemasIn(root)) {
    if (typeof schema === "boolean") continue;
    if (!isRecord(schema)) {
      throw new SchemaFault(`${quoted(place)} must be a schema, such as {"type": "string"}`);
    }
    for (const [key, value] of Object.entries(schema)) {
      const expected = expectationOf(key, value);
      if (expected) throw new SchemaFault(`${quoted(`${place}.${key}`)} must be ${expected}`);
    }
  }
}

function whyIdle(key: string, schema: Schema, draft: Draft): string | undefined {
  const value = schema[key];
  const holding = holdingOf(key, value);
  if (key.startsWith("x-") || holding === "note") return undefined;
  if (!holding) {
    return `is no keyword. The nearest is "${nearest(key, HOLDINGS.keys())}", and a note of your own starts with "x-"`;
  }
  if (key === "format" && ![...CHECKED_FORMATS, ...OPENAPI_FORMATS].includes(String(value))) {
    return `names no format that is checked. The nearest is "${nearest(String(value), CHECKED_FORMATS)}"`;
  }
  const isTooNew =
    (draft !== "2020-12" && ONLY_IN_2020.includes(key)) ||
    (draft === "draft-07" && NEWER_THAN_DRAFT_7.includes(key));
  if (isTooNew) return `is not in ${draft}, which "$schema" names`;
  const isBesideRef = "$ref" in schema && !/^(\$.*|definitions|nullable)$/.test(key);
  return draft === "draft-07" && isBesideRef ? `is ignored beside "$ref" in draft 7` : undefined;
}

/** For a schema that its own author can mend. Throws for a keyword that seems to check and does not. */
export function refuseIdleKeywords(root: Schema): void {
  for (const [place, schema] of schemasIn(root)) {
    if (!isRecord(schema)) continue;
    for (const key of Object.keys(schema)) {
      const why = whyIdle(key, schema, draftOf(root));
      if (why) throw new SchemaFault(`${quoted(`${place}.${key}`)} ${why}`);
    }
  }
}
