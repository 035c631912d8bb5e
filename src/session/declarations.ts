// Tools as TypeScript declarations, for a model or an editor.
import { isRecord } from "../plumbing/schema.js";
import { comment, indent, translateSchema } from "./schema-types.js";
import { toolKey } from "./tool-key.js";
import { jsonSchemaOf } from "./tool-schema.js";
import { listTools, type Tools } from "./tools.js";

const DEMANDING_KEYWORDS = ["$ref", "allOf", "anyOf", "oneOf"];

export interface DeclaredTool {
  name: string;
  description?: string | undefined;
  /** Both are JSON Schemas. */
  inputSchema?: unknown;
  outputSchema?: unknown;
}

function needsInput(schema: unknown): boolean {
  if (!isRecord(schema)) return false;
  const { required, type = "object" } = schema;
  const hasRequired = Array.isArray(required) && required.length > 0;
  return (
    hasRequired || type !== "object" || DEMANDING_KEYWORDS.some((keyword) => keyword in schema)
  );
}

/** One method for each tool, and the type aliases that those use. */
export function declareMethods(tools: DeclaredTool[], resultOf = (type: string) => type) {
  const aliases: string[] = [];
  const methods = tools.map(({ name, description, inputSchema, outputSchema }) => {
    const input = translateSchema(inputSchema, `${name}$Input`);
    const output = translateSchema(outputSchema, `${name}$Output`);
    aliases.push(...input.aliases, ...output.aliases);
    const parameter = `input${needsInput(inputSchema) ? "" : "?"}: ${input.type}`;
    // Unquoted, it would declare a constructor.
    const key = name === "new" ? '"new"' : name;
    return `${comment(description)}${key}(${parameter}): Promise<${resultOf(output.type)}>;\n`;
  });
  return { members: indent(methods.join("\n")), aliases };
}

export function describeTools(tools: Tools): string {
  const declared = [...listTools(tools)].map(([{ name, description }, tool]) => ({
    name: toolKey(name),
    description,
    inputSchema: jsonSchemaOf(tool.inputSchema, "input"),
    outputSchema: jsonSchemaOf(tool.outputSchema, "output"),
  }));
  const { members, aliases } = declareMethods(declared);
  return [`declare const tools: {\n${members}};\n`, ...aliases].join("\n");
}
