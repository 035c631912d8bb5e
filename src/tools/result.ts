// Checks what a tool returned against its `outputSchema`, and gives what the code may see of it.
import { isRecord } from "../plumbing/schema.js";
import { checkJson } from "../schema/check.js";
import { SchemaFault } from "../schema/keywords.js";
import type { Checking } from "../schema/threads.js";
import {
  isOwn,
  isStandard,
  jsonSchemaOf,
  type StandardSchema,
  type ToolSchema,
} from "../schema/tool-schema.js";
import { describeIssues, type Issue, type Purpose } from "../schema/verdict.js";
import { decodeValue, encodeValue } from "../values/values.js";

/** These leave out a key that their schema does not list, and take an issue's `expected` from the schema. */
const KNOWN_VENDORS: unknown[] = ["zod", "valibot"];

function misfit(issues: readonly Issue[], options?: ErrorOptions): TypeError {
  const fault = describeIssues(issues, "result");
  return new TypeError(
    `the tool ran, but its result does not fit its outputSchema: ${fault}`,
    options,
  );
}

/** A library's words may quote the result, so they go only to the application, as the `cause`. */
async function parseResult(schema: StandardSchema, result: unknown): Promise<unknown> {
  let parsed;
  try {
    parsed = await schema["~standard"].validate(result);
  } catch (cause) {
    throw new TypeError("the tool ran, but its outputSchema threw an error", { cause });
  }
  if (!parsed.issues) return parsed.value;
  const isKnown = KNOWN_VENDORS.includes(schema["~standard"].vendor);
  const issues = parsed.issues.map((issue) => {
    const { expected } = Object(issue);
    const isTold = isKnown && typeof expected === "string";
    return { path: issue.path, message: isTold ? `expected ${expected}` : "is not valid" };
  });
  throw misfit(issues, { cause: parsed.issues });
}

/** JSON Schema judges a value as it will travel, so a `Date` is a string by then. */
async function withoutUnlisted(
  schema: object,
  result: unknown,
  purpose: Purpose,
  { checking, mostBytes }: ResultRules,
): Promise<unknown> {
  const subject = "the tool ran, but its result";
  using copy = decodeValue(encodeValue(result, subject, "bytes", mostBytes), subject);
  const { issues, unlisted } = await checkJson(schema, copy.value, purpose, checking);
  if (issues.length > 0) throw misfit(issues);
  for (const { path } of unlisted) {
    const holder = path.slice(0, -1).reduce((outer, key) => Object(outer)[key], copy.value);
    Reflect.deleteProperty(Object(holder), path.at(-1) ?? "");
  }
  return copy.value;
}

interface ResultRules {
  checking: Checking;
  mostBytes: number;
}

export async function checkResult(
  schema: ToolSchema,
  result: unknown,
  rules: ResultRules,
): Promise<unknown> {
  try {
    if (!isStandard(schema)) return await withoutUnlisted(schema, result, "tool", rules);
    if (isOwn(schema)) {
      const issues = await schema.judge(result, { isClosed: false, checking: rules.checking });
      if (issues.length > 0) throw misfit(issues);
      return result;
    }
    const parsed = await parseResult(schema, result);
    const { vendor } = schema["~standard"];
    const shown = !KNOWN_VENDORS.includes(vendor) && jsonSchemaOf(schema, "output");
    return isRecord(shown) ? await withoutUnlisted(shown, parsed, "keys", rules) : parsed;
  } catch (error) {
    if (!(error instanceof SchemaFault)) throw error;
    const message = `the tool ran, but its outputSchema cannot be compiled (${error.message})`;
    throw new TypeError(message, { cause: error });
  }
}
