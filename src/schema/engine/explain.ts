// Why a value misses its schema, in words that quote the schema and never the value.
import { value as valueOf } from "@hyperjump/json-schema/instance/experimental";
import { type Issue, MOST_ISSUES } from "../verdict.js";
import { pathOf, type Step, type Visit } from "./trace.js";

interface Miss extends Issue {
  path: string[];
  /** The value is of another kind than this schema is for, so a union's other branch was meant. */
  isOtherKind: boolean;
}

const MAX_LISTED_LENGTH = 1000;

const DEMANDS: Partial<Record<string, string>> = {
  minimum: "be at least %",
  maximum: "be at most %",
  exclusiveMinimum: "be above %",
  exclusiveMaximum: "be below %",
  multipleOf: "be a multiple of %",
  minLength: "have at least % characters",
  maxLength: "have at most % characters",
  minItems: "have at least % items",
  maxItems: "have at most % items",
  minProperties: "have at least % fields",
  maxProperties: "have at most % fields",
  const: "be %",
  format: 'have the format "%"',
  uniqueItems: "not repeat an item",
  contains: 'have as many items that fit "contains" as the schema asks for',
  not: 'not fit the schema under "not"',
};

function demandOf({ keyword, argument }: Step): string {
  if (keyword === "type") return `be ${[argument].flat().join(" or ")}`;
  if (argument instanceof RegExp) return `match pattern "${argument.source}"`;
  if (keyword === "enum") {
    return `be one of ${[argument].flat().join(", ").slice(0, MAX_LISTED_LENGTH)}`;
  }
  return DEMANDS[keyword]?.replace("%", () => String(argument)) ?? `fit "${keyword}"`;
}

/** The names that a step of `required`, `dependentRequired` or `dependencies` did not find. */
function missingNames({ keyword, argument }: Step, value: object): string[] {
  const has = (name: string) => Object.hasOwn(value, name);
  const needs: [string, unknown][] = keyword.startsWith("dependen") ? Object(argument) : [];
  const lists = keyword === "required" ? [argument] : needs.map(([key, need]) => has(key) && need);
  return lists.flatMap((list) => (Array.isArray(list) ? list : [])).filter((name) => !has(name));
}

export function explain(root: Visit): Issue[] {
  const explained = new Map<Visit, Miss[]>();

  function ofVisit(visit: Visit): Miss[] {
    const known = explained.get(visit);
    if (known) return known;
    const failed = visit.steps.filter(({ isValid }) => !isValid);
    const misses = failed.flatMap((step) => ofStep(step, visit)).slice(0, MOST_ISSUES);
    if (misses.length === 0) {
      misses.push({ path: pathOf(visit.node), message: "is not allowed", isOtherKind: false });
    }
    explained.set(visit, misses);
    return misses;
  }

  function ofUnion({ visits }: Step, path: string[]): Miss[] {
    const branches = visits.filter(({ isValid }) => !isValid).map(ofVisit);
    const rulesOut = (miss: Miss) => miss.isOtherKind && miss.path.length <= path.length + 1;
    const meant = branches.filter((misses) => !misses.some(rulesOut));
    const [closest] = meant.toSorted((a, b) => a.length - b.length);
    if (closest) return closest;
    // Each branch was ruled out, most often by one field that tells them apart.
    const reasons = branches.flatMap((misses) => misses.find(rulesOut) ?? []);
    const deepest = reasons.toSorted((a, b) => b.path.length - a.path.length)[0]?.path ?? path;
    const there = reasons.filter((miss) => String(miss.path) === String(deepest));
    const message = [...new Set(there.map((miss) => miss.message))].join(", or ");
    return [{ path: deepest, message: message.slice(0, MAX_LISTED_LENGTH), isOtherKind: true }];
  }

  function ofStep(step: Step, { node }: Visit): Miss[] {
    const { keyword, argument, visits } = step;
    const path = pathOf(node);
    const miss = (message: string, at = path): Miss => ({
      path: at,
      message,
      isOtherKind: ["type", "const", "enum"].includes(keyword),
    });
    const failed = visits.filter(({ isValid }) => !isValid);
    if (keyword === "anyOf" || keyword === "oneOf") {
      const fitsSeveral = Array.isArray(argument) && failed.length < argument.length;
      return fitsSeveral ? [miss('must fit only one schema of "oneOf"')] : ofUnion(step, path);
    }
    const missing = missingNames(step, Object(valueOf(node)));
    if (missing.length > 0) return missing.map((name) => miss("is required", [...path, name]));
    if (failed.length === 0 || keyword === "contains") return [miss(`must ${demandOf(step)}`)];
    // `then` and `else` visit `if` first.
    const causes = keyword === "then" || keyword === "else" ? failed.slice(-1) : failed;
    return causes.slice(0, MOST_ISSUES).flatMap(ofVisit);
  }

  return ofVisit(root).map(({ path, message }) => ({ path, message }));
}
