import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, until } from "../../support/processes.js";

export const TEST_SERVER = join(import.meta.dirname, "mcp-server.js");

export const realServer = (name, ...args) => ({
  command: process.execPath,
  args: [
    join(CHECKOUT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
    ...args,
  ],
});

/** An entry for mcp-server.js, and a view of what that server has been sent. */
export function testServer(scratch, { faults = [], tools } = {}) {
  const LOG = scratch.path(`${randomUUID()}.log`);
  // A file's `${…}` would be expanded.
  const env = { LOG, ...(tools && { TOOLS: JSON.stringify(tools).replaceAll("$", "\\u0024") }) };
  const lines = () => (existsSync(LOG) ? readFileSync(LOG, "utf8").split("\n").slice(0, -1) : []);
  const log = () => lines().map((line) => JSON.parse(line));
  return {
    entry: { command: process.execPath, args: [TEST_SERVER, ...faults], env },
    pid: () => until(() => log()[0]?.pid),
    got: (method) => log().filter((message) => message.method === method),
  };
}

export const configFile = (scratch, mcpServers) =>
  scratch.write("mcp.json", JSON.stringify({ mcpServers }));
