import { declareMethods, MCP_RESULT_TYPE } from "../schema/declarations.js";
import { jsonSchemaOf } from "../schema/tool-schema.js";
import { toolKey } from "./tool-key.js";
import { listTools, MCP_RESULT, mcpResultSchemaOf, type Tools } from "./tools.js";

export function describeTools(tools: Tools): string {
  const declared = [...listTools(tools)].map(([{ name, description }, tool]) => {
    // A wrapper of an MCP tool can describe a result of its own.
    const isMcp = MCP_RESULT in tool && tool.outputSchema === undefined;
    return {
      name: toolKey(name),
      description,
      inputSchema: jsonSchemaOf(tool.inputSchema, "input"),
      outputSchema: jsonSchemaOf(tool.outputSchema ?? mcpResultSchemaOf(tool), "output"),
      isMcp,
    };
  });
  const { members, aliases } = declareMethods(declared);
  if (declared.some(({ isMcp }) => isMcp)) aliases.push(MCP_RESULT_TYPE);
  return [`declare const tools: {\n${members}};\n`, ...aliases].join("\n");
}
