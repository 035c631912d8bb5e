// A server of an `mcpServers` file (Claude Desktop, Claude Code, Cursor) or of VS Code's `servers`.
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import * as v from "valibot";
import { expandArguments, expandVariables, readText, workspaceOf } from "./file-syntax.js";
import {
  envOf,
  fieldsFor,
  Flag,
  type HttpServer,
  ignored,
  keepListed,
  Names,
  parseFields,
  type ServerEntry,
} from "./server-entry.js";

type Entry = Record<string, unknown>;

const HTTP_TYPES = ["http", "streamable-http", "streamableHttp"];
/** The ignored keys restrict nothing. Any other is refused, since it might. */
const SHARED = {
  disabled: Flag,
  optional: Flag,
  disabledTools: Names,
  excludeTools: Names,
  includeTools: Names,
  ...ignored("name", "description", "icon", "$comment", "_comment", "source", "watchPaths"),
  ...ignored("autoApprove", "alwaysAllow", "trust", "alwaysLoad", "transportType"),
  // Clients disagree on whether it is in seconds or in milliseconds.
  ...ignored("timeout"),
};
type Lists = Partial<Record<"disabledTools" | "excludeTools" | "includeTools", string[]>>;

function restricted(server: ServerEntry & Lists): ServerEntry {
  const { disabledTools, excludeTools, includeTools } = server;
  const lists = { only: { includeTools }, except: { disabledTools, excludeTools } };
  return { ...server, restrict: (tools, ...rest) => keepListed(tools, lists, ...rest) };
}

const VS_CODE_SHARED = { ...SHARED, ...ignored("dev", "gallery", "version") };
const StdioType = v.optional(v.literal("stdio", 'must be "stdio" for a server with a "command"'));
const HttpType = v.optional(v.picklist(HTTP_TYPES, 'must be "http" for a server with a "url"'));

const HeaderSource = v.custom<HttpServer["headers"]>(() => true);
const authProvider = v.optional(
  v.custom<HttpServer["authProvider"]>(
    (given) => typeof (Object(given).tokens ?? Object(given).token) === "function",
    "must be an auth provider of the MCP SDK",
  ),
);

function isHttp(entry: Entry): boolean {
  const type = entry.type ?? entry.transportType;
  if (type === "sse" || type === "ws") {
    throw new Error(`the "${type}" transport is not supported, only "stdio" and "http"`);
  }
  if ("command" in entry && "url" in entry) throw new Error('it has both "command" and "url"');
  if ("serverUrl" in entry || "httpUrl" in entry) throw new Error('its address must be its "url"');
  return "url" in entry || HTTP_TYPES.some((each) => each === type);
}

/** Without a file, nothing is expanded. */
export function readMcpServersEntry(entry: Entry, file: string | undefined): ServerEntry {
  const expand = file === undefined ? undefined : (text: string) => expandVariables(text, file);
  const { stdio, url, headers } = fieldsFor(expand);
  if (isHttp(entry)) {
    const fields = typeof entry.headers === "function" ? { headers: HeaderSource } : { headers };
    const http = v.strictObject({ ...SHARED, type: HttpType, url, authProvider, ...fields });
    return restricted(parseFields(http, entry));
  }
  const server = parseFields(v.strictObject({ ...SHARED, type: StdioType, ...stdio }), entry);
  if (file === undefined) return restricted(server);
  const cwd = server.cwd === undefined ? undefined : resolve(file, "..", server.cwd);
  return restricted({ ...server, args: expandArguments(server, file), cwd });
}

export function readVsCodeEntry(entry: Entry, file: string): ServerEntry {
  const { text, stdio, url, headers } = fieldsFor((value) => expandVariables(value, file));
  const http = v.strictObject({ ...VS_CODE_SHARED, type: HttpType, url, headers });
  if (isHttp(entry)) return restricted(parseFields(http, entry));
  const noSandbox = "sealrun cannot put a server in VS Code's sandbox";
  const value = v.pipe(
    v.union([text, v.number(), v.null()], "must be a string, a number or null"),
    v.transform((given) => given?.toString()),
  );
  const schema = v.strictObject({
    ...VS_CODE_SHARED,
    type: StdioType,
    ...stdio,
    env: envOf(value),
    envFile: v.optional(text),
    sandboxEnabled: v.optional(v.literal(false, noSandbox)),
    sandbox: v.optional(v.custom(() => false, noSandbox)),
  });
  const { envFile, ...server } = parseFields(schema, entry);
  const workspace = workspaceOf(file);
  const locate = (path: string) => resolve(workspace ?? resolve(file, ".."), path);
  const loaded = envFile === undefined ? {} : parseEnv(readText(locate(envFile)));
  const env = { ...loaded, ...server.env };
  const cwd = server.cwd === undefined ? workspace : locate(server.cwd);
  return restricted({ ...server, args: expandArguments({ ...server, env }, file), env, cwd });
}
