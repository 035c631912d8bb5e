// The slips that would leave an application's own JSON Schema checking nothing. Any other unknown word
// is let through, since generators write many that do no harm.
import { nearMiss } from "../plumbing/nearest.js";
import { isRecord } from "../plumbing/schema.js";
import { resolve } from "./document.js";
import { CHECKING_KEYWORDS, expectationOf, holdingOf, type Schema, schemasIn } from "./keywords.js";

/** The JSON Schema that `z.toJSONSchema` gives has a hidden `~standard`, and is none of these. */
const isOfLibrary = (value: unknown): boolean =>
  "~standard" in Object(value) &&
  (Object.getPrototypeOf(value) !== Object.prototype ||
    Object.keys(Object(value)).includes("~standard"));

/** So `note: "…"` is no slip for `not`. */
const couldHold = (keyword: string, value: unknown): boolean =>
  holdingOf(keyword, value) === "schema"
    ? isRecord(value) || value === false
    : !expectationOf(keyword, value);

const NESTED =
  "is a library's schema inside a JSON Schema. Write the whole schema in one of the two";

function whySlip(key: string, schema: Schema): string | undefined {
  const value = schema[key];
  const holding = holdingOf(key, value);
  if (holding) return holding !== "note" && isOfLibrary(value) ? NESTED : undefined;
  if (key.startsWith("x-") || value === undefined) return undefined;
  const absent = CHECKING_KEYWORDS.filter((each) => !(each in schema) && couldHold(each, value));
  const meant = nearMiss(key, absent);
  return (
    meant && `is no keyword. The nearest is "${meant}", and a note of your own starts with "x-"`
  );
}

/** A sentence on the first slip. `subject` names the schema. */
export function findSlip(root: object, subject: string): string | undefined {
  const seen = new Set<unknown>();
  const starts = new Map<unknown, string>([[root, subject]]);
  for (const [start, name] of starts) {
    for (const [place, schema] of schemasIn(start, seen)) {
      if (isOfLibrary(schema)) return `"${name}${place}" ${NESTED}`;
      if (!isRecord(schema)) continue;
      for (const key of Object.keys(schema)) {
        const why = whySlip(key, schema);
        if (why) return `"${name}${place}.${key}" ${why}`;
      }
      // It may lead where no keyword does, such as into OpenAPI's `components`.
      const target = resolve(root, schema.$ref);
      if (!starts.has(target)) starts.set(target, subject + String(schema.$ref));
    }
  }
  return undefined;
}
