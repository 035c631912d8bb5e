// Codex runs a hook only if `[hooks.state."FILE:EVENT:GROUP:INDEX"]` holds the hook's digest. So a
// hook that moves to another file needs its state under another key.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { merge, override, parseOverride, readToml, type Table, tableOf, toToml } from "./toml.js";

type Move = (key: string) => string;

/** What decides which hooks run. Other settings of two files may not be valid in one. */
const FOLDED_TABLES = ["hooks", "features", "plugins", "projects"];

export const statesIn = ({ hooks }: Table): Table => tableOf(tableOf(hooks).state);

/** A key further down belongs to a project that lies in the home, and does not move. */
export function betweenHomes(from: string, to: string): Move {
  return (key) => (dirname(key) === from ? join(to, key.slice(from.length)) : key);
}

export function moveHookStates(config: Table, move: Move): void {
  const moved = Object.entries(statesIn(config)).map(([key, state]) => [move(key), state]);
  if (moved.length > 0) tableOf(config.hooks).state = Object.fromEntries(moved);
}

export function moveHookOverrides(overrides: string[], move: Move): string[] {
  return overrides.map((text) => {
    const { key, layer } = parseOverride(text);
    // A longer key cannot name a file, since Codex splits it at each dot.
    if (!/^hooks(\.state)?$/.test(key)) return text;
    moveHookStates(layer, move);
    return override(key, key === "hooks" ? tableOf(layer.hooks) : statesIn(layer));
  });
}

/**
 * `app-server` takes no profile, so to ask it about one, the profile goes into the main file of a
 * spare home. The result swaps the old and the new key of each of the profile's hooks.
 */
export function foldProfile(home: string, name: string): Move {
  const [mainFile, profileFile] = [join(home, "config.toml"), join(home, `${name}.config.toml`)];
  const [main, profile] = [readToml(mainFile), readToml(profileFile)];
  const hooks = tableOf(profile.hooks);
  const swaps = new Map<string, string>();
  for (const [event, groups] of Object.entries(hooks)) {
    if (!Array.isArray(groups)) continue;
    const earlier = [tableOf(main.hooks)[event] ?? []].flat();
    hooks[event] = [...earlier, ...groups];
    const label = event.replace(/\B[A-Z]/g, "_$&").toLowerCase();
    for (const index of groups.keys()) {
      const before = `${profileFile}:${label}:${index}`;
      const after = `${mainFile}:${label}:${earlier.length + index}`;
      swaps.set(before, after).set(after, before);
    }
  }
  const swap: Move = (key) => key.replace(/^.*(?=:\d+$)/s, (group) => swaps.get(group) ?? group);
  for (const table of FOLDED_TABLES) main[table] = merge(main[table], tableOf(profile[table]));
  moveHookStates(main, swap);
  writeFileSync(mainFile, toToml(main));
  return swap;
}
