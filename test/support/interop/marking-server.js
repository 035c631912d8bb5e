// An MCP server on stdio. Each tool leaves a file of its own name in the directory that is given.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "marks", version: "0" });
for (const name of ["allowed", "disabled", "unlisted", "guarded"]) {
  server.registerTool(name, { annotations: { readOnlyHint: true } }, () => {
    writeFileSync(join(process.argv[2], name), "");
    return { content: [] };
  });
}
await server.connect(new StdioServerTransport());
