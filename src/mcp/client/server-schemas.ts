// A server's schemas for one tool. The user cannot mend them, so one that cannot be used leaves its
// tool usable, with a warning.
import { messageOf } from "../../contract/errors.js";
import { isInexactNumber } from "../../plumbing/exact-numbers.js";
import { checkJson } from "../../schema/check.js";
import { SchemaFault } from "../../schema/keywords.js";
import { findBytes, findIssues, type OwnSchema, ownSchema } from "../../schema/tool-schema.js";
import type { Issue } from "../../schema/verdict.js";
import { warnerFor } from "../warning.js";
import type { CallResult } from "./connection.js";

const BOUND = /^(?:m|exclusiveM)(?:in|ax)imum$/;

/** The transport quotes a bound such as 2^63 - 1. */
const unquoteBound = (key: string, value: unknown): unknown =>
  BOUND.test(key) && typeof value === "string" && isInexactNumber(value) ? Number(value) : value;

/** Gives a function that runs a check against the schema, or finds nothing if it cannot be used. */
function checksOf(listed: object, warning: string) {
  const warn = warnerFor(warning);
  let schema: object | undefined;
  return async (check: (schema: object) => Promise<Issue[]>): Promise<Issue[]> => {
    try {
      return await check((schema ??= Object(JSON.parse(JSON.stringify(listed), unquoteBound))));
    } catch (error) {
      if (!(error instanceof SchemaFault)) throw error;
      warn(messageOf(error));
      return [];
    }
  };
}

export function serverInputSchema(listed: object, origin: string): OwnSchema {
  const run = checksOf(listed, `only the server checks the input of ${origin}`);
  return ownSchema(
    listed,
    async (value, rules) =>
      findBytes(value, "an MCP tool") ?? run((schema) => findIssues(schema, value, rules)),
  );
}

/** Nothing is left out of the result, since its `content` repeats it as text. */
export function serverResultSchema(listed: object, origin: string): OwnSchema {
  const run = checksOf(listed, `nothing checks the results of ${origin}`);
  return ownSchema(listed, async (result, { checking }) => {
    const { isError, structuredContent: data }: CallResult = Object(result);
    if (isError) return [];
    if (data === undefined) return [{ message: "is required", path: ["structuredContent"] }];
    const issues = await run(
      async (schema) => (await checkJson(schema, data, "mcp-result", checking)).issues,
    );
    return issues.map(({ message, path = [] }) => ({
      message,
      path: ["structuredContent", ...path],
    }));
  });
}
