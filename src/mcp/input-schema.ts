// A server's input schema, as the schema of a tool. Only `runCode` checks a call against it.
import { messageOf } from "../contract/errors.js";
import { quoteInexactNumbers } from "../plumbing/exact-numbers.js";
import { findBytes, type StandardSchema, validatorOf } from "../session/tool-schema.js";

const BOUND = /^(?:m|exclusiveM)(?:in|ax)imum$/;
const SHALLOW_LEVELS = 16;

/** The transport quotes a bound such as 2^63 - 1, and Ajv takes only a number there. */
function unquoteBound(key: string, value: unknown): unknown {
  const isQuoted = typeof value === "string" && quoteInexactNumbers(value) === `"${value}"`;
  return isQuoted && BOUND.test(key) ? Number(value) : value;
}

const withNumericBounds = (schema: object): object =>
  JSON.parse(JSON.stringify(schema), unquoteBound);

const isDeeperThan = (levels: number, value: unknown): boolean =>
  typeof value === "object" &&
  value !== null &&
  (levels === 0 || Object.values(value).some((inner) => isDeeperThan(levels - 1, inner)));

/** The user cannot mend a server's schema, so one that cannot be compiled leaves its tool usable. */
export function serverInputSchema(listed: object, origin: string): StandardSchema {
  let compiling: ReturnType<typeof validatorOf> | undefined;
  function leaveToServer(error: unknown) {
    const warning = `only the server checks the input of ${origin}: ${messageOf(error)}`;
    process.emitWarning(warning, "SealrunWarning");
    return (value: unknown) => ({ value });
  }
  async function validate(value: unknown) {
    const bytes = findBytes(value, "an MCP tool");
    if (bytes) return bytes;
    compiling ??= validatorOf(withNumericBounds(listed)).catch(leaveToServer);
    try {
      return (await compiling)(value);
    } catch (error) {
      // A schema that refers only to itself overflows the stack, but deep input must not end the checks.
      if (isDeeperThan(SHALLOW_LEVELS, value)) throw error;
      compiling = Promise.resolve(leaveToServer(error));
      return { value };
    }
  }
  const describe = () => listed;
  return { "~standard": { validate, jsonSchema: { input: describe, output: describe } } };
}
