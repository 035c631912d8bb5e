// A server of Codex's `config.toml`. Codex expands no variables in it.
import * as v from "valibot";
import { recordOf } from "../plumbing/schema.js";
import { LONGEST_NODE_DELAY_MS } from "../plumbing/timer.js";
import { variable } from "./config-file.js";
import {
  fieldsFor,
  Flag,
  HEADER_VALUE,
  ignored,
  parseFields,
  type ServerEntry,
} from "./server-entry.js";
import type { ToolListing } from "./tool-list.js";
import type { Warn } from "./warning.js";

const { text, stdio, url, headers } = fieldsFor();
const Names = v.optional(v.array(text, "must be an array of strings"));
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
  ...ignored("name", "required"),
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

/** sealrun has nobody to ask, so a tool that Codex is told to ask about is left out. */
function isFreeToCall(name: string, settings: Settings, warn: Warn): boolean {
  const own = Object.hasOwn(settings.tools, name) ? settings.tools[name] : undefined;
  const mode = own?.approval_mode ?? settings.default_tools_approval_mode;
  const key = own?.approval_mode ? `tools.${name}.approval_mode` : "default_tools_approval_mode";
  if (mode === "prompt" || mode === "writes") {
    warn(`the tool "${name}" is left out, since "${key}" is "${mode}" and sealrun cannot ask`);
    return false;
  }
  if (mode === "auto") warn(`"${key}" is "auto", but sealrun asks nobody before a call`);
  if (own?.output_token_limit !== undefined) {
    warn(`"tools.${name}.output_token_limit" is not applied`);
  }
  return true;
}

function restrict(settings: Settings, tools: ToolListing[], warn: Warn): ToolListing[] {
  const { enabled_tools, disabled_tools } = settings;
  const named = { enabled_tools, disabled_tools, tools: Object.keys(settings.tools) };
  for (const [key, names = []] of Object.entries(named)) {
    for (const name of names.filter((each) => !tools.some((tool) => tool.name === each))) {
      warn(`"${key}" names "${name}", which is not one of its tools`);
    }
  }
  if (settings.supports_parallel_tool_calls === false) {
    warn('"supports_parallel_tool_calls" is not applied, so a program can make calls at once');
  }
  return tools
    .filter(
      ({ name }) => (enabled_tools?.includes(name) ?? true) && !disabled_tools?.includes(name),
    )
    .filter(({ name }) => isFreeToCall(name, settings, warn));
}

function limitsOf(settings: Settings) {
  const toMs = (time: number | undefined, unitMs: number) =>
    time && Math.min(Math.ceil(time * unitMs), LONGEST_NODE_DELAY_MS);
  return {
    startMs: toMs(settings.startup_timeout_sec, 1000) ?? toMs(settings.startup_timeout_ms, 1),
    callMs: toMs(settings.tool_timeout_sec, 1000),
    restrict: (tools: ToolListing[], warn: Warn) => restrict(settings, tools, warn),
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

export function readCodexEntry(entry: Record<string, unknown>): ServerEntry {
  if ("url" in entry) {
    const server = parseFields(Http, entry);
    return { url: server.url, headers: headersOf(server), ...limitsOf(server) };
  }
  const server = parseFields(Stdio, entry);
  const { command, args, cwd } = server;
  const passed = Object.fromEntries(server.env_vars.map((name) => [name, variable(name)]));
  return { command, args, cwd, env: { ...passed, ...server.env }, ...limitsOf(server) };
}
