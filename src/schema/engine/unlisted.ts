// The keys of a value that its schema does not list. The standard allows them, but the type that a
// model is shown does not: see `isClosed` in ../types.ts, which must agree with this.
import { type JsonNode, value as valueOf } from "@hyperjump/json-schema/instance/experimental";
import { nearest } from "../../plumbing/nearest.js";
import { MOST_ISSUES, type Unlisted } from "../verdict.js";
import { pathOf, type Step, type Visit } from "./trace.js";

/** What a schema under one of these lists is only a part of an object's fields. */
const PARTIAL = /^(then|else|dependentSchemas|dependencies)$/;
/** These put a question about the value, and list nothing. */
const ASKING = /^(if|not|contains|propertyNames)$/;

interface Fields {
  listed: Set<string>;
  patterns: RegExp[];
  isClosed: boolean;
  allowsMore: boolean;
}

/** The visits of a step that describe the value. If no branch of a union fits, any may have been meant. */
function describing({ keyword, visits }: Step): Visit[] {
  if (ASKING.test(keyword)) return [];
  // These visit `if` first.
  if (keyword === "then" || keyword === "else") return visits.slice(1);
  if (keyword !== "anyOf" && keyword !== "oneOf") return visits;
  const fitting = visits.filter(({ isValid }) => isValid);
  return fitting.length > 0 ? fitting : visits;
}

/** `isFalse` says whether the schema at a URL refuses everything. */
export function findUnlisted(root: Visit, isFalse: (url: unknown) => boolean): Unlisted[] {
  const objects = new Map<JsonNode, Fields>();

  function note({ keyword, argument }: Step, node: JsonNode, isWhole: boolean): void {
    const fields = objects.get(node) ?? {
      listed: new Set(),
      patterns: [],
      isClosed: false,
      allowsMore: false,
    };
    objects.set(node, fields);
    if (keyword === "properties" || keyword === "required") {
      const names: string[] = Array.isArray(argument) ? argument : Object.keys(Object(argument));
      for (const name of names) fields.listed.add(name);
      // Some libraries write an empty `properties` for a field that takes any object.
      fields.isClosed ||= keyword === "properties" && isWhole && (names.length > 0 || !node.parent);
    } else if (keyword === "patternProperties") {
      const patterns: [RegExp][] = Object(argument);
      fields.patterns.push(...patterns.map(([pattern]) => pattern));
      fields.isClosed ||= isWhole && patterns.length > 0;
    } else if (keyword === "additionalProperties" || keyword === "unevaluatedProperties") {
      fields.allowsMore ||= !isFalse([argument].flat().at(-1));
    }
  }

  const [wholes, parts] = [new Set<Visit>(), new Set<Visit>()];
  const queue: [Visit, boolean][] = [[root, true]];
  for (const [visit, isWhole] of queue) {
    const [{ node, steps }, seen] = [visit, isWhole ? wholes : parts];
    if (seen.has(visit)) continue;
    seen.add(visit);
    for (const step of steps) {
      if (node.type === "object") note(step, node, isWhole);
      const staysWhole = isWhole && !PARTIAL.test(step.keyword);
      // A field's own schema is all of that field's, wherever it stands.
      for (const inner of describing(step)) queue.push([inner, staysWhole || inner.node !== node]);
    }
  }

  const unlisted: Unlisted[] = [];
  for (const [node, { listed, patterns, isClosed, allowsMore }] of objects) {
    if (!isClosed || allowsMore) continue;
    for (const key of Object.keys(valueOf<object>(node))) {
      if (listed.has(key) || patterns.some((pattern) => pattern.test(key))) continue;
      const meant = unlisted.length < MOST_ISSUES ? nearest(key, listed) : undefined;
      unlisted.push({ path: [...pathOf(node), key], nearest: meant });
    }
  }
  return unlisted;
}
