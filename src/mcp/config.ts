// The `mcpServers` configuration, as Claude Desktop, Claude Code and Cursor write it.
import { resolve } from "node:path";
import * as v from "valibot";
import { messageOf, SealrunError } from "../contract/errors.js";
import { describeIssue, isRecord, recordOf } from "../plumbing/schema.js";
import { expandVariables, readJsonFile } from "./config-file.js";

export interface McpConfig {
  mcpServers: Record<string, StdioServerConfig | HttpServerConfig>;
}

interface StdioServerConfig {
  type?: "stdio";
  command: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  disabled?: boolean;
}

interface HttpServerConfig {
  type?: "http";
  url: string;
  headers?: Record<string, string>;
  disabled?: boolean;
}

export type StdioServer = v.InferOutput<ReturnType<typeof schemasFor>["stdio"]>;
export type ServerEntry = StdioServer | v.InferOutput<ReturnType<typeof schemasFor>["http"]>;

const HTTP_TYPES = ["http", "streamable-http", "streamableHttp"];
/** Other clients' keys that restrict nothing. Any other is refused, since it might. */
const IGNORED_KEYS = ["description", "autoApprove", "alwaysAllow"];

function isHttpUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && url.username + url.password === "";
}

/** No message quotes a value, which may be a secret. */
function schemasFor(expand: (text: string) => string) {
  const text = v.pipe(
    v.string("must be a string"),
    v.transform(expand),
    v.excludes("\0", "must not hold a NUL character"),
  );
  const mapOf = (key: RegExp, value: v.GenericSchema<string>) =>
    v.optional(recordOf(v.pipe(v.string(), v.regex(key, "is not a valid name")), value), {});
  const headerValue = v.pipe(text, v.regex(/^[\t -~\x80-\xff]*$/, "must be one line of Latin-1"));
  const shared = {
    disabled: v.optional(v.boolean("must be true or false")),
    ...v.entriesFromList(IGNORED_KEYS, v.optional(v.unknown())),
  };
  return {
    stdio: v.strictObject({
      ...shared,
      type: v.optional(v.literal("stdio", 'must be "stdio" for a server with a "command"')),
      command: v.pipe(text, v.nonEmpty("must not be empty")),
      args: v.optional(v.array(text, "must be an array of strings"), []),
      env: mapOf(/^[^=]+$/, text),
      cwd: v.optional(text),
    }),
    http: v.strictObject({
      ...shared,
      type: v.optional(v.picklist(HTTP_TYPES, 'must be "http" for a server with a "url"')),
      url: v.pipe(
        text,
        v.check(isHttpUrl, "must be an http or https URL with no user or password"),
      ),
      headers: mapOf(/^[\w!#$%&'*+.^`|~-]+$/, headerValue),
    }),
  };
}

function parseEntry(entry: unknown, file: string | undefined): ServerEntry {
  if (!isRecord(entry)) throw new Error("it must be an object");
  if (entry.type === "sse" || entry.type === "ws") {
    throw new Error(`the "${entry.type}" transport is not supported, only "stdio" and "http"`);
  }
  if ("command" in entry && "url" in entry) throw new Error('it has both "command" and "url"');
  if ("serverUrl" in entry || "httpUrl" in entry) throw new Error('its address must be its "url"');
  const { stdio, http } = schemasFor(file === undefined ? (text) => text : expandVariables);
  const isHttp = "url" in entry || HTTP_TYPES.some((type) => type === entry.type);
  const parsed = v.safeParse(isHttp ? http : stdio, entry);
  if (!parsed.success) throw new Error(describeIssue(parsed.issues));
  const server = parsed.output;
  if (file === undefined || "url" in server || server.cwd === undefined) return server;
  return { ...server, cwd: resolve(file, "..", server.cwd) };
}

/** The enabled servers, by name. */
export function readMcpConfig(source: McpConfig | string): Map<string, ServerEntry> {
  const file = typeof source === "string" ? source : undefined;
  const where = file === undefined ? "" : `${file}: `;
  let server = "";
  try {
    const config: unknown = file === undefined ? source : readJsonFile(file);
    if (!isRecord(config) || !isRecord(config.mcpServers)) {
      throw new Error('"mcpServers" must be there, as an object of servers by name');
    }
    const servers = new Map<string, ServerEntry>();
    for (const [name, entry] of Object.entries(config.mcpServers)) {
      server = `MCP server ${JSON.stringify(name)}: `;
      if (!isRecord(entry) || entry.disabled !== true) servers.set(name, parseEntry(entry, file));
    }
    return servers;
  } catch (error) {
    throw new SealrunError("invalid_settings", where + server + messageOf(error));
  }
}
