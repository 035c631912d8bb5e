import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stub } from "sinon";
import { CHECKOUT, until } from "./processes.js";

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

/** Calls a tool of the server `t` as a cell would. */
export const callOf = (mcp, tool, input = {}, { signal } = new AbortController()) =>
  mcp.tools[`mcp__t__${tool}`].run(input, { signal });

/** Collects each test's process warnings. The function gives them as lines. */
export function useWarnings() {
  let emitWarning;
  beforeEach(() => (emitWarning = stub(process, "emitWarning")));
  afterEach(() => emitWarning.restore());
  return () => emitWarning.args.map(([text]) => text).join("\n");
}

/** Codex calls the first two without asking. */
export const ANNOTATED_TOOLS = Object.entries({
  reads: { readOnlyHint: true },
  adds: { destructiveHint: false, openWorldHint: false },
  deletes: { destructiveHint: true },
  posts: { destructiveHint: false },
  confused: { readOnlyHint: true, destructiveHint: true },
  silent: undefined,
}).map(([name, annotations]) => ({ name, annotations, inputSchema: { type: "object" } }));
