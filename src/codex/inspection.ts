// Asks Codex what it makes of a home and a workspace. No thread starts, so no hook or server does.
import * as v from "valibot";
import { messageOf, SealrunError } from "../contract/errors.js";
import { AppServer } from "./app-server.js";
import { offlineOverrides, toFlags } from "./forced-settings.js";
import { startProvider } from "./provider.js";
import type { Table } from "./toml.js";
import { codexEnvironment } from "./toolchain.js";

const TIMEOUT_MS = 60_000;

const Hook = v.object({
  key: v.string(),
  command: v.nullish(v.string(), ""),
  enabled: v.boolean(),
  currentHash: v.string(),
  trustStatus: v.string(),
});
export type Hook = v.InferOutput<typeof Hook>;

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
  hooks: Hook[];
  /** The configurations that apply. */
  layers: Table[];
  /** The `.codex` directories of projects that are not trusted. */
  ignored: string[];
}

export interface InspectionOptions {
  codex: string;
  workspace: string;
  keepsPlugins: boolean;
}

export async function inspectCodex(
  home: string,
  overrides: string[],
  { codex: path, workspace: cwd, keepsPlugins }: InspectionOptions,
): Promise<Inspection> {
  using provider = await startProvider();
  await using codex = new AppServer(
    path,
    toFlags([...overrides, ...offlineOverrides(keepsPlugins), ...provider.overrides]),
    { cwd, env: codexEnvironment(home), timeout: TIMEOUT_MS },
    { notified() {}, asked: () => Promise.resolve(undefined) },
  );
  try {
    await codex.initialize();
    const read = await codex.request("config/read", { cwd, includeLayers: true });
    const layers = v.parse(Layers, read).layers;
    const [{ hooks }] = v.parse(Hooks, await codex.request("hooks/list", { cwds: [cwd] })).data;
    return {
      home,
      hooks,
      layers: layers.filter((layer) => !layer.disabledReason).map((layer) => layer.config),
      ignored: layers.flatMap((layer) => (layer.disabledReason && layer.name.dotCodexFolder) || []),
    };
  } catch (cause) {
    const message = `Codex did not report its configuration and hooks: ${messageOf(cause)}`;
    throw new SealrunError("unavailable", message, { cause });
  }
}
