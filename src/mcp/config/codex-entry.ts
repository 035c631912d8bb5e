// A server of Codex's `config.toml`. Codex expands no variables in it.
import * as v from "valibot";
import { recordOf } from "../../plumbing/schema.js";
import { LONGEST_NODE_DELAY_MS } from "../../plumbing/timer.js";
import type { ToolListing } from "../client/tool-list.js";
import type { Warn } from "../warning.js";
import { variable } from "./file-syntax.js";
import {
  fieldsFor,
  Flag,
  HEADER_VALUE,
  ignored,
  keepListed,
  Names,
  parseFields,
  type ServerEntry,
} from "./server-entry.js";

const { text, stdio, url, headers } = fieldsFor();
const Time = v.optional(v.pipe(v.number("must be a number"), v.gtValue(0, "must be above 0")));
const Approval = v.optional(v.picklist(["auto", "prompt", "writes", "approve"]));
const ToolSettings = v.strictObject({ approval_mode: Approval, ...ignored("output_token_limit") });
const LocalVariable = v.union([
  text,
  v.pipe(
    v.strictObject({ name: text, source: v.optional(v.literal("local")) }),
    v.transform(({ name }) => name),
  ),
]);

/** Any other key is refused, since it might be a restriction. */
const Shared = v.object({
  ...ignored("name"),
  required: Flag,
  enabled: Flag,
  supports_parallel_tool_calls: Flag,
  startup_timeout_sec: Time,
  startup_timeout_ms: Time,
  tool_timeout_sec: Time,
  enabled_tools: Names,
  disabled_tools: Names,
  default_tools_approval_mode: Approval,
  tools: v.optional(recordOf(v.string(), ToolSettings), {}),
});
const Stdio = v.strictObject({
  ...Shared.entries,
  ...stdio,
  env_vars: v.optional(v.array(LocalVariable, "must be an array of names"), []),
});
const Http = v.strictObject({
  ...Shared.entries,
  url,
  http_headers: headers,
  env_http_headers: headers,
  bearer_token_env_var: v.optional(text),
});

type Settings = v.InferOutput<typeof Shared>;

const isReadOnly = ({ annotations }: ToolListing) => annotations?.readOnlyHint === true;

/** As Codex decides it in the mode `auto`. A tool that says nothing of itself may do anything. */
function isRisky(tool: ToolListing): boolean {
  const { destructiveHint, openWorldHint } = tool.annotations ?? {};
  if (destructiveHint === true) return true;
  return !isReadOnly(tool) && (destructiveHint !== false || openWorldHint !== false);
}

/** Why Codex would ask a person before a call of this tool. */
function whyAsked(tool: ToolListing, settings: Settings, keepsRisky: boolean) {
  const { name } = tool;
  const own = Object.hasOwn(settings.tools, name) ? settings.tools[name]?.approval_mode : undefined;
  const mode = own ?? settings.default_tools_approval_mode ?? "auto";
  if (mode === "prompt" || (mode === "writes" && !isReadOnly(tool))) {
    return `"${own ? `tools.${name}.approval_mode` : "default_tools_approval_mode"}" is "${mode}"`;
  }
  const isAsked = mode === "auto" && !keepsRisky && isRisky(tool);
  return isAsked ? "its server does not mark it as harmless" : undefined;
}

/** sealrun has nobody to ask, so a tool that Codex would ask about is left out. */
function restrict(
  settings: Settings,
  keepsRisky: boolean,
  all: ToolListing[],
  warn: Warn,
  server: string,
) {
  const { enabled_tools, disabled_tools } = settings;
  for (const [name, own] of Object.entries(settings.tools)) {
    if (!all.some((tool) => tool.name === name)) {
      warn(`"tools" names "${name}", which is not one of its tools`);
    } else if (own.output_token_limit !== undefined) {
      warn(`"tools.${name}.output_token_limit" is not applied`);
    }
  }
  const listed = keepListed(
    all,
    { only: { enabled_tools }, except: { disabled_tools } },
    warn,
    server,
  );
  const byReason = Map.groupBy(listed, (tool) => whyAsked(tool, settings, keepsRisky));
  for (const [reason, tools] of byReason) {
    if (reason === undefined) continue;
    const names = tools.map(({ name }) => JSON.stringify(name)).join(", ");
    warn(
      `${names} ${tools.length > 1 ? "are each" : "is"} left out, since ${reason} and sealrun cannot ask. ` +
        'To allow a tool, set "tools.NAME.approval_mode" to "approve"',
    );
  }
  return byReason.get(undefined) ?? [];
}

function limitsOf(settings: Settings, keepsRisky: boolean) {
  const { supports_parallel_tool_calls: isParallel } = settings;
  const toMs = (time: number | undefined, unitMs: number) =>
    time && Math.min(Math.ceil(time * unitMs), LONGEST_NODE_DELAY_MS);
  return {
    optional: settings.required === false,
    startMs: toMs(settings.startup_timeout_sec, 1000) ?? toMs(settings.startup_timeout_ms, 1),
    callMs: toMs(settings.tool_timeout_sec, 1000),
    restrict: restrict.bind(undefined, settings, keepsRisky),
    takesTurns: (tool: ToolListing) => !(isParallel ?? isReadOnly(tool)),
  };
}

function headersOf(server: v.InferOutput<typeof Http>): Record<string, string> {
  const all = new Headers(server.http_headers);
  function setFromVariable(header: string, name: string, prefix = ""): boolean {
    const value = variable(name);
    if (!value?.trim()) return false;
    if (!HEADER_VALUE.test(value)) {
      throw new Error(`the environment variable ${name} must be one line of Latin-1`);
    }
    all.set(header, prefix + value);
    return true;
  }
  for (const entry of Object.entries(server.env_http_headers)) setFromVariable(...entry);
  const token = server.bearer_token_env_var;
  if (token !== undefined && !setFromVariable("authorization", token, "Bearer ")) {
    throw new Error(`the environment variable ${token} is not set`);
  }
  return Object.fromEntries(all);
}

/** `keepsRisky` keeps the tools that Codex asks about only for what their annotations say. */
export function readCodexEntry(entry: Record<string, unknown>, keepsRisky: boolean): ServerEntry {
  if ("url" in entry) {
    const server = parseFields(Http, entry);
    return { url: server.url, headers: headersOf(server), ...limitsOf(server, keepsRisky) };
  }
  const server = parseFields(Stdio, entry);
  const passed = Object.fromEntries(server.env_vars.map((name) => [name, variable(name)]));
  return { ...server, env: { ...passed, ...server.env }, ...limitsOf(server, keepsRisky) };
}
