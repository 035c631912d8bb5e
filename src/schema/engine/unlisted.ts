// The keys of a value that its schema does not list. The standard allows them, but the type that a
// model is shown does not: see `isClosed` in ../types.ts, which must agree with this.
import { type JsonNode, value as valueOf } from "@hyperjump/json-schema/instance/experimental";
import { nearest } from "../../plumbing/nearest.js";
import { MOST_ISSUES, type Unlisted } from "../verdict.js";
import { pathOf, type Step, type Visit } from "./trace.js";

/** What a schema under one of these lists is only a part of an object's fields. */
const PARTIAL = /^(if|then|else|contains|dependentSchemas|dependencies)$/;

interface Fields {
  listed: Set<string>;
  isClosed: boolean;
  allowsMore: boolean;
}

/** The visits of a step that describe the value. If no branch of a union fits, any may have been meant. */
function describing({ keyword, visits }: Step): Visit[] {
  if (keyword === "not" || keyword === "propertyNames") return [];
  if (keyword !== "anyOf" && keyword !== "oneOf") return visits;
  const fitting = visits.filter(({ isValid }) => isValid);
  return fitting.length > 0 ? fitting : visits;
}

/** `isFalse` says whether the schema at a URL refuses everything. */
export function findUnlisted(root: Visit, isFalse: (url: unknown) => boolean): Unlisted[] {
  const objects = new Map<JsonNode, Fields>();

  function note({ keyword, argument }: Step, node: JsonNode, isWhole: boolean): void {
    const fields = objects.get(node) ?? { listed: new Set(), isClosed: false, allowsMore: false };
    objects.set(node, fields);
    if (keyword === "properties" || keyword === "required") {
      const names: string[] = Array.isArray(argument) ? argument : Object.keys(Object(argument));
      for (const name of names) fields.listed.add(name);
      // Some libraries write an empty `properties` for a field that takes any object.
      fields.isClosed ||= keyword === "properties" && isWhole && (names.length > 0 || !node.parent);
    } else if (keyword === "patternProperties") fields.allowsMore = true;
    else if (keyword === "additionalProperties" || keyword === "unevaluatedProperties") {
      fields.allowsMore ||= !isFalse([argument].flat().at(-1));
    }
  }

  const [wholes, parts] = [new Set([root]), new Set<Visit>()];
  for (const visits of [wholes, parts]) {
    for (const { node, steps } of visits) {
      for (const step of steps) {
        if (node.type === "object") note(step, node, visits === wholes);
        const next = PARTIAL.test(step.keyword) ? parts : visits;
        for (const inner of describing(step)) next.add(inner);
      }
    }
  }

  const unlisted: Unlisted[] = [];
  for (const [node, { listed, isClosed, allowsMore }] of objects) {
    if (!isClosed || allowsMore) continue;
    for (const key of Object.keys(valueOf<object>(node))) {
      if (listed.has(key)) continue;
      const meant = unlisted.length < MOST_ISSUES ? nearest(key, listed) : undefined;
      unlisted.push({ path: [...pathOf(node), key], nearest: meant });
    }
  }
  return unlisted;
}
