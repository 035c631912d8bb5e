// Keeps a launch from trusting more than the operator does, or having fewer hooks or tools.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { LaunchDirectory } from "../install/toolchain.js";
import { realPath } from "../sandbox/writable-roots.js";
import { minorOf } from "./forced-settings.js";
import { requireHooks, trustsPluginHook } from "./hooks.js";
import { inspectCodex } from "./inspection.js";
import type { Place } from "./managed-home.js";
import { projectFolders } from "./operator-home.js";
import { merge, override, parseOverride, readToml, type Table, tableOf } from "./toml.js";

const SANDBOX_FLAGS = [
  "sandbox",
  "full-auto",
  "approve-for-me",
  "yolo",
  "dangerously-bypass-approvals-and-sandbox",
];
const GRACE = "mcp_optional_startup_grace_ms";

interface Options extends Place {
  /** Its home has been filled. */
  launchDir: LaunchDirectory;
  /** The overrides that came with that home. */
  forced: string[];
  codexVersion: string;
  /** A reviewed program cannot look again for a tool that was late, as a model can. */
  requiresServers: boolean;
  warn(message: string): void;
}

/** Resolves to all of Codex's overrides. Rejects if a hook that plain Codex would run is not in force. */
export async function keepProtections(options: Options) {
  const { launchDir, operator, workspace, forced, args } = options;
  const given = args?.overrides ?? [];
  const layers = [...operator.layers(workspace), ...given.map((each) => parseOverride(each).layer)];
  const has = (key: string): boolean => layers.some((layer) => key in layer);
  // A launch never switches plugins off.
  const keepsPlugins = trustsPluginHook(layers) || (args !== undefined && has("plugins"));
  // Zero gives each server its own startup timeout. An older Codex does not know the setting.
  const waits = minorOf(options.codexVersion) >= 177 && !has(GRACE);
  const overrides = [...(waits ? [override(GRACE, 0n)] : []), ...given, ...forced];
  const isProject = (folder: string): boolean =>
    existsSync(folder) && realPath(folder) !== realPath(operator.path);
  const projects = projectFolders(workspace).filter(isProject);
  const folders = ["/etc/codex", operator.path, ...projects];
  const hasHooks =
    has("hooks") || keepsPlugins || folders.some((each) => existsSync(join(each, "hooks.json")));
  const hasServers = options.requiresServers && has("mcp_servers");
  if (!hasHooks && !hasServers && projects.length === 0) return { overrides, keepsPlugins };

  const inspect = (home: string, asked: string[]) =>
    inspectCodex(launchDir.codex, home, asked, { ...options, keepsPlugins });
  const profile = args?.profile
    ? readToml(join(launchDir.home, `${args.profile}.config.toml`))
    : {};
  const managed = await inspect(launchDir.home, overrides);
  if (hasHooks) {
    // Codex writes to any home that it starts in, so it is never asked in the operator's own.
    const copy = launchDir.makeHome();
    operator.carryTo(copy);
    requireHooks(await inspect(copy, given), managed, operator.pathInKeys);
  }
  for (const { key, trustStatus } of managed.skipped) {
    options.warn(`Codex skips the hook ${key}, which is ${trustStatus}; review it in plain codex`);
  }

  const ignored = managed.ignored.filter(isProject);
  for (const folder of ignored) {
    options.warn(`ignored ${folder}, since your Codex configuration does not trust that project`);
  }
  // Codex may trust an unmarked project by itself, if it is told which sandbox to use. If it is not
  // told, a mark of either kind would change its default from read-only to workspace-write.
  const applied = [profile, ...managed.layers];
  const isSandboxChosen =
    SANDBOX_FLAGS.some((flag) => args?.flags.has(flag)) ||
    applied.some((layer) => "sandbox_mode" in layer || "default_permissions" in layer);
  const mayTrustByItself = !(args?.command === "exec" && minorOf(options.codexVersion) >= 177);
  const marked = args && isSandboxChosen && mayTrustByItself ? ignored.map(dirname) : [];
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
  const servers = layers.flatMap(({ mcp_servers: table }) => Object.entries(tableOf(table)));
  const decided = servers.filter(([, server]) => "required" in tableOf(server));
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
  return [...overrides, override(table, tableOf(merged))];
}
