// The servers of a configuration: an `mcpServers` object or file, VS Code's file, or Codex's.
import { existsSync, realpathSync, statSync } from "node:fs";
import { extname, resolve } from "node:path";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { isRecord } from "../../plumbing/schema.js";
import { warnerFor } from "../warning.js";
import { readCodexEntry } from "./codex-entry.js";
import { readJsonFile, readTomlFile } from "./file-syntax.js";
import { readMcpServersEntry, readVsCodeEntry } from "./json-entries.js";
import type { HttpServer, ServerEntry, StdioServer } from "./server-entry.js";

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
  /** If it does not start, there is a warning and the other servers go on. */
  optional?: boolean;
}

interface HttpServerConfig {
  type?: "http";
  url: string;
  /** A function is called for each request. */
  headers?: HttpServer["headers"];
  authProvider?: HttpServer["authProvider"];
  disabled?: boolean;
  optional?: boolean;
}

interface Format {
  entries: Record<string, unknown>;
  isOff(entry: Record<string, unknown>): boolean;
  read(entry: Record<string, unknown>): ServerEntry;
}

/** The files whose servers started this process, one to a line. */
const PARENT_FILES = "SEALRUN_MCP_PARENTS";

/** The last three are Gemini CLI's. */
const OUTER_LISTS = `disabledTools excludeTools includeTools disabled_tools enabled_tools
  tools.exclude mcp.allowed mcp.excluded`.split(/\s+/);

/** To ignore such a list would keep what it was meant to remove. */
function refuseOuterLists(config: unknown): void {
  const valueAt = (path: string) =>
    path.split(".").reduce((outer, key) => Object(outer)[key], config);
  const found = OUTER_LISTS.find((path) => valueAt(path) !== undefined);
  if (found) {
    throw new Error(
      `"${found}" is not applied at the top level. Restrict each server in its own entry`,
    );
  }
}

function codexFormat(file: string, canAsk: boolean): Format {
  const config = readTomlFile(file);
  refuseOuterLists(config);
  const { mcp_servers: entries, profile, profiles } = config;
  if (!isRecord(entries)) throw new Error("it has no [mcp_servers.NAME] table");
  // A profile that is not in this file may override anything.
  const overrides: unknown = typeof profile === "string" ? Object(profiles)[profile] : {};
  const { approval_policy, sandbox_mode } = isRecord(overrides) ? { ...config, ...overrides } : {};
  const hasFullAccess = approval_policy === "never" && sandbox_mode === "danger-full-access";
  const read: Format["read"] = (entry) => readCodexEntry(entry, canAsk || hasFullAccess);
  return { entries, isOff: ({ enabled }) => enabled === false, read };
}

function jsonFormat(config: unknown, file?: string): Format {
  refuseOuterLists(config);
  const { mcpServers, servers, sandbox } = isRecord(config) ? config : {};
  const warn = warnerFor(file ?? "the MCP configuration");
  const isOff: Format["isOff"] = ({ disabled }) => disabled === true;
  if (isRecord(mcpServers)) {
    if (servers !== undefined) warn('"servers" is not read, since there is also "mcpServers"');
    return { entries: mcpServers, isOff, read: (entry) => readMcpServersEntry(entry, file) };
  }
  if (file === undefined || mcpServers !== undefined || !isRecord(servers)) {
    const keys = file === undefined ? '"mcpServers"' : '"mcpServers" or "servers"';
    throw new Error(`${keys} must be there, as an object of servers by name`);
  }
  if (sandbox !== undefined) warn('"sandbox" is not applied: its servers run with no sandbox');
  return { entries: servers, isOff, read: (entry) => readVsCodeEntry(entry, file) };
}

function formatOf(source: McpConfig | string, canAsk: boolean): Format {
  if (typeof source !== "string") return jsonFormat(source);
  const isToml = extname(source).toLowerCase() === ".toml";
  return isToml ? codexFormat(source, canAsk) : jsonFormat(readJsonFile(source), source);
}

function isGivenFile({ args, cwd = "." }: StdioServer, realFile: string): boolean {
  return args.some((arg, index) => {
    const given = args[index - 1] === "--mcp" ? arg : /^--mcp=(.+)/s.exec(arg)?.[1];
    const path = given && resolve(cwd, given);
    return path && existsSync(path) && realpathSync(path) === realFile;
  });
}

/** A client's own file may list the sealrun that reads it, which would start itself without end. */
function withoutLoops(servers: Map<string, ServerEntry>, file: string): Map<string, ServerEntry> {
  // A pipe, as from the shell's `<(…)`, has no real path.
  if (!statSync(file).isFile()) return servers;
  const realFile = realpathSync(file);
  const parents = process.env[PARENT_FILES]?.split("\n") ?? [];
  if (parents.includes(realFile)) throw new Error("one of its servers starts sealrun on this file");
  for (const [name, server] of servers) {
    if ("url" in server) continue;
    server.env = { ...server.env, [PARENT_FILES]: [...parents, realFile].join("\n") };
    if (!isGivenFile(server, realFile)) continue;
    warnerFor(file)(`MCP server ${JSON.stringify(name)} is left out, since it reads this file too`);
    servers.delete(name);
  }
  return servers;
}

/** The enabled servers, by name. `canAsk` says that the application is asked before each call. */
export function readMcpConfig(source: McpConfig | string, canAsk: boolean) {
  const file = typeof source === "string" ? source : undefined;
  const where = file === undefined ? "" : `${file}: `;
  let subject = "";
  try {
    const format = formatOf(source, canAsk);
    const servers = new Map<string, ServerEntry>();
    for (const [name, entry] of Object.entries(format.entries)) {
      subject = `MCP server ${JSON.stringify(name)}: `;
      if (!isRecord(entry)) throw new Error("it must be an object");
      if (!format.isOff(entry)) servers.set(name, format.read(entry));
    }
    subject = "";
    return file === undefined ? servers : withoutLoops(servers, file);
  } catch (error) {
    throw new SealrunError("invalid_settings", where + subject + messageOf(error));
  }
}
