// The AI SDK's kinds of schema, as the two kinds that sealrun's tools take.
import { asSchema, type FlexibleSchema } from "ai";
import { messageOf } from "../contract/errors.js";
import {
  findIssues,
  jsonSchemaOf,
  ownSchema,
  type StandardSchema,
  type ToolSchema,
} from "../schema/tool-schema.js";

/** `subject` names the schema in an error. The application cannot mend a slip in one that `isForeign`. */
export function toToolSchema(
  given: FlexibleSchema | undefined,
  subject: string,
  isForeign = false,
): ToolSchema {
  const schema = asSchema(given);
  if (given && "~standard" in given) {
    // zod 3 and zod/mini cannot describe themselves, but the SDK can describe them.
    if (given["~standard"].vendor !== "zod" || jsonSchemaOf(given, "input")) return given;
    return describedBy(() => schema.jsonSchema, given["~standard"].validate);
  }
  const { jsonSchema, validate } = schema;
  if ("then" in jsonSchema) {
    throw new TypeError(`${subject} is a promise; await it before you pass it to jsonSchema()`);
  }
  if (!validate && isForeign) {
    return ownSchema(jsonSchema, (value, rules) => findIssues(jsonSchema, value, rules));
  }
  if (!validate) return jsonSchema;
  return describedBy(
    () => jsonSchema,
    async (value) => {
      // The SDK never shows a validator a missing input, so one may well throw on it.
      const checked = await validate(value === undefined ? {} : value);
      return checked.success ? checked : { issues: [{ message: messageOf(checked.error) }] };
    },
  );
}

function describedBy(
  describe: () => unknown,
  validate: StandardSchema["~standard"]["validate"],
): StandardSchema {
  return { "~standard": { validate, jsonSchema: { input: describe, output: describe } } };
}
