// Keeps a launch from trusting more than the operator does, or having fewer hooks or tools.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { minorOf } from "./forced-settings.js";
import { requireHooks, trustsPluginHook } from "./hooks.js";
import { inspectCodex } from "./inspection.js";
import { type OperatorHome, projectFolders } from "./operator-home.js";
import { isTable, override, parseOverride, readToml, type Table } from "./toml.js";
import type { LaunchDirectory } from "./toolchain.js";
import { realPath } from "./writable-roots.js";

const SYSTEM_HOOKS = "/etc/codex/hooks.json";
const SANDBOX_FLAGS = [
  "sandbox",
  "full-auto",
  "approve-for-me",
  "yolo",
  "dangerously-bypass-approvals-and-sandbox",
];
const GRACE = "mcp_optional_startup_grace_ms";

export interface ProtectionOptions {
  /** Its home has been filled. */
  launchDir: LaunchDirectory;
  operator: OperatorHome;
  workspace: string;
  /** The operator's own overrides, and those that came with the home. */
  given: string[];
  forced: string[];
  codexVersion: string;
  /** Set for a launch, whose threads Codex starts by itself. */
  flags?: Map<string, string[]>;
  command?: string;
  /** A reviewed program cannot look again for a tool that was late, as a model can. */
  requiresServers: boolean;
  warn(message: string): void;
}

export interface Protections {
  /** All of them, with `given` and `forced`. */
  overrides: string[];
  /** Whether a plugin brings a hook that the operator trusts. */
  keepsPlugins: boolean;
}

/** Rejects if a hook that plain Codex would run is not in force. */
export async function keepProtections(options: ProtectionOptions): Promise<Protections> {
  const { launchDir, operator, workspace, given, forced, flags } = options;
  const ignoresUserConfig = flags?.has("ignore-user-config");
  const layers = [...operator.layers(workspace), ...given.map((each) => parseOverride(each).layer)];
  const has = (key: string): boolean => layers.some((layer) => key in layer);
  const keepsPlugins = trustsPluginHook(layers);
  // Zero gives each server its own startup timeout. An older Codex does not know the setting.
  const waits = minorOf(options.codexVersion) >= 177 && !has(GRACE);
  const overrides = [...(waits ? [override(GRACE, 0n)] : []), ...given, ...forced];
  const isProject = (folder: string): boolean =>
    existsSync(folder) && realPath(folder) !== realPath(operator.path);
  const hasHooks = has("hooks") || existsSync(SYSTEM_HOOKS);
  const hasServers = options.requiresServers && has("mcp_servers");
  if (!hasHooks && !hasServers && !projectFolders(workspace).some(isProject)) {
    return { overrides, keepsPlugins };
  }

  // `app-server` takes no profile, so it is told which projects the profile trusts.
  const name = flags?.get("profile")?.at(-1);
  const profile =
    name && !ignoresUserConfig ? readToml(join(launchDir.home, `${name}.config.toml`)) : {};
  const trust = isTable(profile.projects) ? [override("projects", profile.projects)] : [];
  const asking = { codex: launchDir.codex, workspace, keepsPlugins };
  const home = ignoresUserConfig ? launchDir.makeHome() : launchDir.home;
  const managed = await inspectCodex(home, [...trust, ...overrides], asking);
  if (hasHooks) {
    // Codex writes to any home that it starts in, so it is never asked in the operator's own.
    const copy = launchDir.makeHome();
    if (!ignoresUserConfig) operator.carryTo(copy, { omitted: [], edit() {} });
    const plain = await inspectCodex(copy, [...trust, ...given], asking);
    const advice = "with --target, hooks need --allow-local-programs";
    requireHooks(plain, managed, operator.pathInKeys, advice);
  }

  const ignored = managed.ignored.filter(isProject);
  for (const folder of ignored) {
    options.warn(`ignored ${folder}, since your Codex configuration does not trust that project`);
  }
  // Codex may trust an unmarked project by itself, if it is told which sandbox to use. If it is not
  // told, a mark of either kind would change its default from read-only to workspace-write.
  const applied = [profile, ...managed.layers];
  const isSandboxChosen =
    SANDBOX_FLAGS.some((flag) => flags?.has(flag)) ||
    applied.some((layer) => "sandbox_mode" in layer || "default_permissions" in layer);
  const mayTrustByItself = !(options.command === "exec" && minorOf(options.codexVersion) >= 177);
  const marked = flags && isSandboxChosen && mayTrustByItself ? ignored.map(dirname) : [];
  if (marked.length > 0) {
    options.warn(
      `marked ${marked.join(", ")} as untrusted, so Codex may skip AGENTS.md and ask more often`,
    );
  }
  const servers = options.requiresServers ? undecidedServers(applied) : [];
  const distrusting = withEntries(overrides, "projects", marked, "trust_level", "untrusted");
  return {
    overrides: withEntries(distrusting, "mcp_servers", servers, "required", true),
    keepsPlugins,
  };
}

/** Those of which no layer says whether they are required. Codex skips any that are disabled. */
function undecidedServers(layers: Table[]): string[] {
  const servers = layers.flatMap(({ mcp_servers: table }) =>
    Object.entries(isTable(table) ? table : {}),
  );
  const decided = servers.filter(([, server]) => isTable(server) && "required" in server);
  return [...new Set(new Map(servers).keys()).difference(new Map(decided))];
}

/**
 * Sets `TABLE.NAME.KEY` for each name. Codex splits an override's key at every dot, so the names
 * go into one value, which would replace what earlier overrides put in that table.
 */
function withEntries(
  overrides: string[],
  table: string,
  names: string[],
  key: string,
  value: string | boolean,
): string[] {
  if (names.length === 0) return overrides;
  const earlier = overrides.map(parseOverride).filter(({ layer }) => table in layer);
  const added = Object.fromEntries(names.map((name) => [name, { [key]: value }]));
  const merged = [...earlier.map(({ layer }) => layer[table]), added].reduce(merge);
  return [...overrides, override(table, isTable(merged) ? merged : added)];
}

function merge(base: unknown, over: unknown): unknown {
  if (!isTable(base) || !isTable(over)) return over;
  const entries = Object.entries(over).map(([key, value]) => [key, merge(base[key], value)]);
  return { ...base, ...Object.fromEntries(entries) };
}
