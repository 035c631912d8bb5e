import { comment, indent, translateSchema } from "./schema-types.js";
import type { ServerTool } from "./servers.js";

const HEADER = `// Written by \`sealrun types\`. It adds to the declarations of sealrun/cell.\nexport {};\n`;
const DEMANDING_KEYWORDS = ["$ref", "allOf", "anyOf", "oneOf"];

/** A declaration file that adds the tools to the global `SealrunTools`. */
export function declareTools(tools: ServerTool[]): string {
  const aliases: string[] = [];
  const sorted = tools.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const methods = sorted.map(({ name, listing: { description, inputSchema, outputSchema } }) => {
    const input = translateSchema(inputSchema, `${name}$Input`);
    const output = translateSchema(outputSchema, `${name}$Output`);
    aliases.push(...input.aliases, ...output.aliases);
    const isNeeded =
      inputSchema.required?.length || DEMANDING_KEYWORDS.some((keyword) => keyword in inputSchema);
    const parameter = `input${isNeeded ? "" : "?"}: ${input.type}`;
    return `${comment(description)}${name}(${parameter}): Promise<McpResult<${output.type}>>;\n`;
  });
  const members = `interface SealrunTools {\n${indent(methods.join("\n"))}}\n`;
  return [HEADER, `declare global {\n${indent(members)}}\n`, ...aliases].join("\n");
}
