// The one checker of JSON Schema, on @hyperjump/json-schema. It is bundled into a file of its own. So
// the library's global settings are ours alone, and the build leaves out its code for fetching a `$ref`.
import { value as argumentOf } from "@hyperjump/browser";
import "@hyperjump/json-schema/draft-07";
import "@hyperjump/json-schema/draft-2019-09";
import {
  setShouldValidateFormat,
  setShouldValidateSchema,
} from "@hyperjump/json-schema/draft-2020-12";
import {
  addKeyword,
  buildSchemaDocument,
  compile,
  getKeyword,
  getSchema,
} from "@hyperjump/json-schema/experimental";
import "@hyperjump/json-schema/formats";
import { value as valueOf } from "@hyperjump/json-schema/instance/experimental";
import { messageOf } from "../contract/errors.js";
import { isInexactNumber } from "../plumbing/exact-numbers.js";
import { toStandard } from "./engine/dialect.js";
import { explain } from "./engine/explain.js";
import { OverBudget, trace } from "./engine/trace.js";
import { findUnlisted } from "./engine/unlisted.js";
import { type Draft, draftOf, requireSchema, type Schema, SchemaFault } from "./keywords.js";
import type { Purpose, Verdict } from "./verdict.js";

/** A value must have come from `JSON.parse`. Undefined if the check would pass its budget. */
export type Checker = (value: unknown, budget?: number) => Verdict | undefined;

const KEYWORD = "https://json-schema.org/keyword";
const BASE_URI = "https://sealrun.invalid/schema";
const DIALECTS: Record<Draft, string> = {
  "draft-07": "http://json-schema.org/draft-07/schema",
  "2019-09": "https://json-schema.org/draft/2019-09/schema",
  "2020-12": "https://json-schema.org/draft/2020-12/schema",
};

// `requireSchema` takes its place, and lets through what does no harm, such as a repeated name.
setShouldValidateSchema(false);
setShouldValidateFormat(true);
for (const draft of ["draft-07", "draft-2019-09"]) {
  addKeyword({
    ...getKeyword(`${KEYWORD}/draft-2020-12/format`),
    id: `${KEYWORD}/${draft}/format`,
  });
}

/** The number as it is written, as digits times a power of ten. */
function decimalOf(number: number): [digits: bigint, exponent: number] {
  const [mantissa = "", exponent] = number.toExponential().split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  return [BigInt(whole + fraction), Number(exponent) - fraction.length];
}

addKeyword<[bigint, number] & { toString(): string }>({
  id: `${KEYWORD}/multipleOf`,
  async compile(schema) {
    const step = argumentOf<number>(schema);
    return Object.assign(decimalOf(step), { toString: () => String(step) });
  },
  interpret([step, stepExponent], node) {
    if (node.type !== "number") return true;
    const [digits, exponent] = decimalOf(valueOf(node));
    const scale = (by: number) => 10n ** BigInt(Math.max(by, 0));
    return (
      (digits * scale(exponent - stepExponent)) % (step * scale(stepExponent - exponent)) === 0n
    );
  },
});

let takesQuotedNumbers = false;
const type = getKeyword<string | string[]>(`${KEYWORD}/type`);
addKeyword<string | string[]>({
  ...type,
  interpret: (types, node, context) =>
    type.interpret(types, node, context) ||
    (takesQuotedNumbers &&
      node.type === "string" &&
      (types.includes("integer") || types.includes("number")) &&
      isInexactNumber(valueOf(node))),
});

async function compileDocument(schema: Schema, purpose: Purpose) {
  const draft = draftOf(schema);
  // The schema's own library checks these, perhaps with flags that JSON Schema lacks.
  const standard = toStandard(schema, draft, purpose === "keys" ? ["pattern", "format"] : []);
  try {
    const document = buildSchemaDocument(Object(standard), BASE_URI, DIALECTS[draft]);
    const browser = { _cache: { ...document.embedded, [BASE_URI]: document } };
    return await compile(await getSchema(BASE_URI, Object(browser)));
  } catch (cause) {
    const [, outside] = /^Unable to load resource '(.*?)'/.exec(messageOf(cause)) ?? [];
    const message =
      outside && `it refers to ${outside.replace(/^.*\.invalid\//, "")}, which is not in it`;
    throw new SchemaFault(message ?? messageOf(cause).replaceAll(BASE_URI, ""), { cause });
  }
}

/** Both this and its result throw a `SchemaFault` for a schema that cannot be used. */
export async function compileSchema(schema: Schema, purpose: Purpose): Promise<Checker> {
  requireSchema(schema);
  const compiled = await compileDocument(schema, purpose);
  const isFalse = (url: unknown) => compiled.ast[String(url)] === false;
  return (value, budget = Infinity) => {
    takesQuotedNumbers = purpose === "mcp-result";
    try {
      const root = trace(compiled, value, budget);
      if (!root) throw new SchemaFault("it checked nothing");
      const findsKeys = purpose === "tool" || purpose === "keys";
      return {
        issues: root.isValid || purpose === "keys" ? [] : explain(root),
        unlisted: findsKeys ? findUnlisted(root, isFalse) : [],
      };
    } catch (error) {
      if (error instanceof OverBudget) return undefined;
      if (!(error instanceof RangeError)) throw error;
      // A thread of its own has a deeper stack.
      if (budget < Infinity) return undefined;
      return { issues: [{ message: "is nested too deeply to be checked" }], unlisted: [] };
    }
  };
}
