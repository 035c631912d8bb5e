// The tools of six real MCP servers. They are listed where there is no network, and cannot be called.
import assert from "node:assert/strict";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connectMcp } from "sealrun/mcp";
import { ownSchema } from "../../dist/schema/tool-schema.js";
import { CHECKOUT, start } from "./processes.js";

const server = (name, more) => ({ command: join(CHECKOUT, "node_modules/.bin", name), ...more });

if (import.meta.main) {
  const env = { GITLAB_PERSONAL_ACCESS_TOKEN: "none", GITLAB_TOOLSETS: "all" };
  const mcpServers = {
    files: server("mcp-server-filesystem", { args: [tmpdir()] }),
    memory: server("mcp-server-memory"),
    github: server("mcp-server-github"),
    notion: server("notion-mcp-server"),
    playwright: server("playwright-mcp"),
    gitlab: server("mcp-gitlab", { env: { ...env, GITLAB_API_URL: "http://127.0.0.1:1/api/v4" } }),
  };
  await using mcp = await connectMcp({ mcpServers });
  const listed = Object.entries(mcp.tools).map(([name, { description, inputSchema }]) => {
    const schema = inputSchema["~standard"].jsonSchema.input({ target: "draft-2020-12" });
    return { name, description, inputSchema: schema };
  });
  console.log(JSON.stringify(listed));
}

let listing;

/** With a `count`, the servers are there again under other names, as a second account would be. */
export async function realTools(count) {
  const offline = join(CHECKOUT, "scripts/loopback-only");
  listing ??= start(offline, [process.execPath, import.meta.filename]).done;
  const { status, stdout, stderr } = await listing;
  assert.equal(status, 0, stderr);
  const listed = JSON.parse(stdout);
  const entries = Array.from({ length: count ?? listed.length }, (_, index) => {
    const { name, description, inputSchema } = listed[index % listed.length];
    const copy = Math.floor(index / listed.length) || "";
    const own = ownSchema(inputSchema, async () => []);
    return [
      name.replace(/^mcp__[a-z]+/, `$&${copy}`),
      { description, inputSchema: own, run: () => name },
    ];
  });
  return Object.fromEntries(entries);
}
