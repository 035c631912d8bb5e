// Runs a compiled schema, and keeps a record of which part met which value. The record also spares
// the work of meeting a value twice, which a recursive `anyOf` would otherwise double at each level.
import {
  type CompiledSchema,
  type EvaluationPlugin,
  interpret,
  Validation,
} from "@hyperjump/json-schema/experimental";
import {
  fromJs,
  type JsonNode,
  value as valueOf,
} from "@hyperjump/json-schema/instance/experimental";
import { SchemaFault } from "../keywords.js";
import { costOf } from "./patterns.js";

/** One keyword's work on one value. */
export interface Step {
  keyword: string;
  /** The keyword's value, as the library compiled it. */
  argument: unknown;
  isValid: boolean;
  visits: Visit[];
}

/** One schema's work on one value. A step that passed and holds no object or array is left out. */
export interface Visit {
  url: string;
  node: JsonNode;
  isValid: boolean;
  steps: Step[];
}

/** A budget is in visits, each of which takes about as long as a pattern does for so many characters. */
const CHARACTERS_PER_VISIT = 1000;
/** The formats are patterns too, of which it is known only that a short text is quick. */
const MAX_QUICK_FORMAT_LENGTH = 128;

export class OverBudget extends Error {}

const patternCosts = new WeakMap<RegExp, (length: number) => number>();

function patternCost(pattern: RegExp, text: string): number {
  const cost = patternCosts.get(pattern) ?? costOf(pattern.source);
  patternCosts.set(pattern, cost);
  return cost(text.length) / CHARACTERS_PER_VISIT;
}

function extraCost({ keyword, argument }: Step, node: JsonNode): number {
  const value: unknown = valueOf(node);
  if (typeof value === "string") {
    if (keyword === "format") return value.length > MAX_QUICK_FORMAT_LENGTH ? Infinity : 0;
    return keyword === "pattern" && argument instanceof RegExp ? patternCost(argument, value) : 0;
  }
  if (keyword === "uniqueItems" || keyword === "enum" || keyword === "const") {
    return node.children.length > 0 ? JSON.stringify(value).length / 16 : 0;
  }
  if (keyword !== "patternProperties" || node.type !== "object") return 0;
  const keys = Object.keys(Object(value));
  const patterns: [RegExp][] = Object(argument);
  return patterns
    .flatMap(([pattern]) => keys.map((key) => patternCost(pattern, key)))
    .reduce((sum, cost) => sum + cost, 0);
}

const isContainer = ({ type }: JsonNode): boolean => type === "object" || type === "array";

class Tracer {
  root: Visit | undefined;
  #budget: number;
  readonly #open: Visit[] = [];
  /** Absent if a keyword's verdict depends on what other keywords have seen. */
  readonly #done: Map<JsonNode, Map<string, Visit>> | undefined;

  constructor(budget: number, remembers: boolean) {
    this.#budget = budget;
    this.#done = remembers ? new Map() : undefined;
  }

  visit(url: string, node: JsonNode, run: () => boolean): boolean {
    this.#spend(1);
    const visit = this.#done?.get(node)?.get(url) ?? this.#run(url, node, run);
    if (!visit.isValid || isContainer(node)) this.#open.at(-1)?.steps.at(-1)?.visits.push(visit);
    return (this.root = visit).isValid;
  }

  beginStep(keyword: string, argument: unknown, node: JsonNode): void {
    const step = { keyword, argument, isValid: true, visits: [] };
    if (this.#budget < Infinity) this.#spend(extraCost(step, node));
    this.#open.at(-1)?.steps.push(step);
  }

  endStep(isValid: boolean, node: JsonNode): void {
    const { steps = [] } = this.#open.at(-1) ?? {};
    const step = steps.at(-1);
    if (step) step.isValid = isValid;
    if (isValid && !isContainer(node)) steps.pop();
  }

  #run(url: string, node: JsonNode, run: () => boolean): Visit {
    for (let at = this.#open.length - 1; this.#open[at]?.node === node; at--) {
      if (this.#open[at]?.url === url) throw new SchemaFault("it refers to itself without end");
    }
    const visit = { url, node, isValid: false, steps: [] };
    this.#open.push(visit);
    visit.isValid = run();
    this.#open.pop();
    if (isContainer(node)) {
      this.#done?.set(node, (this.#done.get(node) ?? new Map()).set(url, visit));
    }
    return visit;
  }

  #spend(cost: number): void {
    if ((this.#budget -= cost) < 0) throw new OverBudget();
  }
}

/** A check never waits, so only one runs at a time. */
let tracer: Tracer | undefined;

// Every keyword reaches its schemas through this, and a plugin cannot answer in its place.
const { interpret: visitSchema } = Validation;
Validation.interpret = (url, node, context) => {
  const run = () => visitSchema(url, node, context);
  return tracer ? tracer.visit(url, node, run) : run();
};

const PLUGIN: EvaluationPlugin = {
  beforeKeyword: ([, place, argument], node) =>
    tracer?.beginStep(place.slice(place.lastIndexOf("/") + 1), argument, node),
  afterKeyword: (_keyword, node, _context, isValid) => tracer?.endStep(isValid, node),
};

/** Throws `OverBudget` as soon as the work would pass the budget. */
export function trace(compiled: CompiledSchema, value: unknown, budget: number): Visit | undefined {
  const { plugins } = compiled.ast;
  tracer = new Tracer(budget, plugins.add(PLUGIN).size === 1);
  try {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- it was parsed from JSON
    interpret(compiled, fromJs(value as Parameters<typeof fromJs>[0]));
    return tracer.root;
  } finally {
    tracer = undefined;
  }
}

export const pathOf = ({ pointer }: JsonNode): string[] =>
  pointer
    .replace(/^\*/, "")
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
