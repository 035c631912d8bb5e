// Asks Codex what it makes of a home and a workspace. No thread starts, so no hook or server does.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { AppServer } from "../driver/app-server.js";
import { startProvider } from "../driver/provider.js";
import { unavailable } from "../errors.js";
import { codexEnvironment } from "../install/toolchain.js";
import { offlineOverrides, toFlags } from "./forced-settings.js";
import { betweenHomes, foldProfile, moveHookOverrides } from "./hook-keys.js";
import type { Place } from "./managed-home.js";
import type { Table } from "./toml.js";

const TIMEOUT_MS = 60_000;

const Hook = v.object({
  key: v.string(),
  command: v.nullish(v.string(), ""),
  enabled: v.boolean(),
  currentHash: v.string(),
  trustStatus: v.string(),
});
type Hook = v.InferOutput<typeof Hook>;

const Hooks = v.object({ data: v.strictTuple([v.object({ hooks: v.array(Hook) })]) });
const Layers = v.object({
  layers: v.array(
    v.object({
      name: v.object({ dotCodexFolder: v.optional(v.string()) }),
      config: v.record(v.string(), v.unknown()),
      disabledReason: v.nullish(v.string()),
    }),
  ),
});

export interface Inspection {
  home: string;
  /** These two have the keys of the operator's own home, and leave out what is switched off. */
  running: Hook[];
  skipped: Hook[];
  /** The configurations that apply. */
  layers: Table[];
  /** The `.codex` directories of projects that are not trusted. */
  ignored: string[];
}

/** It changes the home, as Codex does. */
export async function inspectCodex(
  path: string,
  home: string,
  overrides: string[],
  { operator, workspace: cwd, args, keepsPlugins }: Place & { keepsPlugins: boolean },
): Promise<Inspection> {
  if (args?.flags.has("ignore-user-config")) rmSync(join(home, "config.toml"), { force: true });
  const swap = args?.profile ? foldProfile(home, args.profile) : (key: string) => key;
  const there = betweenHomes(operator.pathInKeys, home);
  const back = betweenHomes(home, operator.pathInKeys);
  const moved = moveHookOverrides(overrides, (key) => swap(there(key)));
  const runs = ({ trustStatus }: Hook): boolean =>
    ["trusted", "managed"].includes(trustStatus) ||
    args?.flags.has("dangerously-bypass-hook-trust") === true;
  using provider = await startProvider();
  await using codex = new AppServer(
    path,
    toFlags([...moved, ...offlineOverrides(keepsPlugins), ...provider.overrides]),
    { cwd, env: codexEnvironment(home), timeout: TIMEOUT_MS },
  );
  try {
    await codex.initialize();
    const read = await codex.request("config/read", { cwd, includeLayers: true });
    const layers = v.parse(Layers, read).layers;
    const [{ hooks }] = v.parse(Hooks, await codex.request("hooks/list", { cwds: [cwd] })).data;
    const own = hooks.flatMap((hook) =>
      hook.enabled ? { ...hook, key: back(swap(hook.key)) } : [],
    );
    return {
      home,
      running: own.filter(runs),
      skipped: own.filter((hook) => !runs(hook)),
      layers: layers.filter((layer) => !layer.disabledReason).map((layer) => layer.config),
      ignored: layers.flatMap((layer) => (layer.disabledReason && layer.name.dotCodexFolder) || []),
    };
  } catch (cause) {
    throw unavailable("Codex did not report its configuration and hooks", cause);
  }
}
