// A JSON Schema, as far as it can be judged by reading it. The validator takes a
// misplaced value or a misspelt keyword for "anything goes", and says nothing.
import { isRecord } from "../plumbing/schema.js";

const words = (text: string) => new Set(text.split(/\s+/));

const HOLDS_ONE = words(`additionalItems additionalProperties contains contentSchema else if items
  not propertyNames then unevaluatedItems unevaluatedProperties`);
const HOLDS_SEVERAL = words(`$defs allOf anyOf definitions dependencies dependentSchemas oneOf
  patternProperties prefixItems properties`);
const HOLDS_DATA = words(`$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor
  $recursiveRef $ref $schema $vocabulary const contentEncoding contentMediaType default
  dependentRequired deprecated description enum examples exclusiveMaximum exclusiveMinimum format
  maxContains maximum maxItems maxLength maxProperties minContains minimum minItems minLength
  minProperties multipleOf nullable pattern readOnly required title type uniqueItems writeOnly`);

const isKeyword = (key: string) =>
  HOLDS_ONE.has(key) || HOLDS_SEVERAL.has(key) || HOLDS_DATA.has(key);

/** Each value that stands where a schema belongs, with its place. */
function* schemasIn(schema: unknown, place = "input"): Generator<[string, unknown]> {
  yield [place, schema];
  for (const [key, value] of isRecord(schema) ? Object.entries(schema) : []) {
    if (HOLDS_SEVERAL.has(key) || (key === "items" && Array.isArray(value))) {
      for (const [name, inner] of Object.entries(Object(value))) {
        if (key === "dependencies" && Array.isArray(inner)) continue;
        yield* schemasIn(inner, `${place}.${key}.${name}`);
      }
    } else if (HOLDS_ONE.has(key)) yield* schemasIn(value, `${place}.${key}`);
  }
}

/** Why the schema is none, if that can be seen without compiling it. */
export function findSchemaFault(schema: object): string | undefined {
  const keys = Object.keys(schema);
  if (keys.length > 0 && !keys.some(isKeyword)) return "it has no keyword of JSON Schema";
  const [place] =
    schemasIn(schema).find(([, each]) => !isRecord(each) && typeof each !== "boolean") ?? [];
  return place && `${JSON.stringify(place)} must be a schema, such as {"type": "string"}`;
}

/** Only the drafts before 2020-12 write a tuple as a list of `items`, and many name no `$schema`. */
export const hasOlderTuple = (schema: object): boolean =>
  schemasIn(schema).some(([, each]) => isRecord(each) && Array.isArray(each.items));

/** The places of the keywords that seem to check something and do not. `x-` marks one's own. */
export function findIdleKeywords(schema: object): string[] {
  const isIdle = (key: string) => key === "format" || !(isKeyword(key) || key.startsWith("x-"));
  return [...schemasIn(schema)].flatMap(([place, each]) =>
    Object.keys(isRecord(each) ? each : {})
      .filter(isIdle)
      .map((key) => `${place}.${key}`),
  );
}

/** Without a draft the validator guesses one, and an older draft passes over the newer keywords. */
export const withDraft = (schema: object): object => ({
  $schema: "https://json-schema.org/draft/2020-12/schema",
  ...schema,
});
