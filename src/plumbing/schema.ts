import * as v from "valibot";

/** One sentence on the first way in which a value missed its schema. */
export function describeIssue([issue]: [v.BaseIssue<unknown>, ...v.BaseIssue<unknown>[]]): string {
  const cause = deepestCause(issue);
  if (cause.field === "") return cause.issue.message;
  if (cause.issue.expected === "never") return `"${cause.field}" is not a known key`;
  if (cause.issue.received === "undefined") return `"${cause.field}" is missing`;
  return `"${cause.field}": ${cause.issue.message}`;
}

/** A union fails once for each option. The option that got furthest is the one that was meant. */
function deepestCause(issue: v.BaseIssue<unknown>): { field: string; issue: v.BaseIssue<unknown> } {
  const inner = issue.issues?.find((each) => each.path !== undefined);
  const field = [v.getDotPath(issue), inner && v.getDotPath(inner)].filter(Boolean).join(".");
  return { field, issue: inner ?? issue };
}

/** A misspelt option must not pass in silence: it may be a limit. */
export function refuseUnknownOptions(options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new TypeError(`"${unknown}" is not an option here; the options are ${known.join(", ")}`);
}

/** Without the keys whose value is `undefined`, which would hide those of an earlier spread. */
export function definedIn<Fields extends object>(fields: Fields): Partial<Fields> {
  const copy: Partial<Fields> = { ...fields };
  for (const name in copy) if (copy[name] === undefined) delete copy[name];
  return copy;
}

export function integerBetween(least: number, most: number) {
  const message = `must be a whole number from ${least} to ${most}`;
  return v.pipe(
    v.number(message),
    v.integer(message),
    v.minValue(least, message),
    v.maxValue(most, message),
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** valibot's `record` would drop these keys in silence. */
const RESERVED_KEYS = ["__proto__", "prototype", "constructor"];

export function recordOf<Value extends v.GenericSchema>(
  key: v.GenericSchema<string>,
  value: Value,
) {
  return v.pipe(
    v.custom<object>(isRecord, "must be an object"),
    v.check(
      (input) => !RESERVED_KEYS.some((name) => Object.hasOwn(input, name)),
      `no key may be ${RESERVED_KEYS.join(", ")}`,
    ),
    v.transform((input): unknown => input),
    v.record(key, value),
  );
}
