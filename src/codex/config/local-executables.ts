// Settings that make Codex itself start programs on this machine, whichever exec-server it has.
import { unusable } from "../errors.js";
import { isTable, override, type Table, tableOf } from "./toml.js";

/** Plugins bring hooks and servers, and a skill can ask for a server to be installed. */
const LOCAL_FEATURES = [
  "hooks",
  "codex_hooks",
  "plugins",
  "shell_snapshot",
  "skill_mcp_dependency_install",
];
const LOCAL_SERVER_KEYS = ["command", "http_headers_helper"];

function localServers({ mcp_servers: servers }: Table): [name: string, server: Table][] {
  return Object.entries(tableOf(servers)).flatMap(([name, server]) =>
    isTable(server) && LOCAL_SERVER_KEYS.some((key) => key in server) ? [[name, server]] : [],
  );
}

/** Returns the names of the settings that it took out. */
export function removeLocalExecutables(config: Table): string[] {
  const features = tableOf(config.features);
  const remove = (table: Table, prefix: string, names: string[]): string[] =>
    names.filter((name) => name in table && delete table[name]).map((name) => prefix + name);
  const enabled = LOCAL_FEATURES.filter((name) => features[name] !== false);
  const servers = localServers(config).map(([name]) => name);
  return [
    ...remove(config, "", ["notify", "hooks"]),
    ...remove(features, "features.", enabled),
    ...remove(tableOf(config.mcp_servers), "mcp_servers.", servers),
  ];
}

/** For the layers that are not ours to edit: a project's and the machine's. */
export function localExecutableOverrides(layers: Table[]): string[] {
  const servers = layers.flatMap(localServers).flatMap(([name, { url }]) => {
    if (!/^[\w-]+$/.test(name)) {
      const message = `the local MCP server ${JSON.stringify(name)} cannot be switched off; rename it, or say --allow-local-programs`;
      throw unusable(message);
    }
    // Codex may skip that layer, and then refuses an entry with no transport.
    const transport: [string, string] =
      typeof url === "string" ? ["url", url] : ["command", "false"];
    return [
      override(`mcp_servers.${name}.${transport[0]}`, transport[1]),
      override(`mcp_servers.${name}.enabled`, false),
    ];
  });
  // Codex warns of the older name, over which the newer one wins.
  const features = LOCAL_FEATURES.filter((name) => name !== "codex_hooks").map((name) =>
    override(`features.${name}`, false),
  );
  return [...servers, ...features, "notify=[]"];
}
