/// <reference lib="esnext.disposable" preserve="true" />
import "../plumbing/require-node.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import type { Tools } from "../tools/tools.js";
import { type McpCall, type StartOptions, startServers } from "./client/servers.js";
import type { McpConfig } from "./config/read.js";
import { selectTools } from "./names.js";

export type { McpCall, McpConfig };

export interface McpOptions extends StartOptions {
  /** The only tools to keep, by the names that a program uses. */
  allow?: readonly string[];
}

export interface McpConnection extends AsyncDisposable {
  readonly tools: Tools;
  /** Ends the servers that were started, and the sessions with the others. */
  close(): Promise<void>;
}

/** Connects every enabled server of a configuration, or of the file at a path, or none. */
export async function connectMcp(
  config: McpConfig | string,
  options: McpOptions = {},
): Promise<McpConnection> {
  refuseUnknownOptions(options, ["allow", "approve", "signal"]);
  const { allow, approve, signal } = options;
  if (allow !== undefined && !(Array.isArray(allow) && allow.every((n) => typeof n === "string"))) {
    throw new TypeError('"allow" must be an array of tool names');
  }
  if (approve !== undefined && typeof approve !== "function") {
    throw new TypeError('"approve" must be a function');
  }
  await using stack = new AsyncDisposableStack();
  const servers = stack.use(await startServers(config, { approve, signal }));
  const selected = selectTools(
    servers.tools,
    allow?.filter((name) => !servers.isLeftOut(name)),
  );
  const tools = Object.fromEntries(selected.map(({ name, definition }) => [name, definition]));
  stack.move();
  const close = async () => await servers[Symbol.asyncDispose]();
  return { tools, close, [Symbol.asyncDispose]: close };
}
