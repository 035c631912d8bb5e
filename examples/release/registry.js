// An MCP server that stands in for a registry of charts. It holds the token, so that the job need not.
// It writes what it does to the file `log` in its directory, and answers 503 while a file `down` is there.
import { appendFileSync, existsSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "registry", version: "1.0.0" });
const failure = (text) => ({ isError: true, content: [{ type: "text", text }] });

for (const action of ["upload", "promote"]) {
  server.registerTool(action, { inputSchema: z.object({ version: z.string() }) }, ({ version }) => {
    if (!process.env.REGISTRY_TOKEN) return failure("401 Unauthorized");
    if (existsSync("down")) return failure("503 Service Unavailable");
    appendFileSync("log", `${action} ${version}\n`);
    return { content: [] };
  });
}
await server.connect(new StdioServerTransport());
