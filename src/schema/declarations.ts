// Tools as TypeScript declarations, for a model or an editor.
import { isRecord } from "../plumbing/schema.js";
import { comment, indent } from "./comments.js";
import { translateSchema } from "./types.js";

const DEMANDING_KEYWORDS = ["$ref", "allOf", "anyOf", "oneOf"];

export const MCP_RESULT_TYPE = `/** A call that fails does not throw: it has \`isError\`, and the reason is in \`content\`. Test \`isError\` before any further call, or the run fails. */
type McpResult<Structured> = {
  content: (
    | { type: "text"; text: string }
    | { type: "image" | "audio"; data: string; mimeType: string }
    | { type: "resource_link"; uri: string; name: string }
    | { type: "resource"; resource: { uri: string; text?: string; blob?: string } }
  )[];
  structuredContent?: Structured;
  isError?: boolean;
};
`;

export interface DeclaredTool {
  name: string;
  description?: string | undefined;
  /** Both are JSON Schemas. */
  inputSchema?: unknown;
  outputSchema?: unknown;
  /** The result is an `McpResult`, and `outputSchema` describes its `structuredContent`. */
  isMcp: boolean;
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
export function declareMethods(tools: DeclaredTool[]) {
  const aliases: string[] = [];
  const methods = tools.map(({ name, description, inputSchema, outputSchema, isMcp }) => {
    const input = translateSchema(inputSchema, `${name}$Input`, "input");
    const output = translateSchema(outputSchema, `${name}$Output`, "output");
    aliases.push(...input.aliases, ...output.aliases);
    const parameter = `input${needsInput(inputSchema) ? "" : "?"}: ${input.type}`;
    // Unquoted, it would declare a constructor.
    const key = name === "new" ? '"new"' : name;
    const result = isMcp ? `McpResult<${output.type}>` : output.type;
    return `${comment(description)}${key}(${parameter}): Promise<${result}>;\n`;
  });
  return { members: indent(methods.join("\n")), aliases };
}
