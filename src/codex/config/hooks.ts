// Which of the operator's hooks are in force.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { unusable } from "../errors.js";
import { statesIn } from "./hook-keys.js";
import type { Inspection } from "./inspection.js";
import { isTable, type Table } from "./toml.js";

/** A plugin's key starts with its id, where any other starts with a path. */
const PLUGIN_KEY = /^[^/]*@/;
const PATH_IN_HOME = /\$\{?CODEX_HOME\b[^/\s]*\/([^\s"';|&<>)]+)/g;
const TARGET_ADVICE = "with --target, hooks need --allow-local-programs";

export function trustsPluginHook(layers: Table[]): boolean {
  return layers
    .flatMap((layer) => Object.entries(statesIn(layer)))
    .some(([key, state]) => PLUGIN_KEY.test(key) && isTable(state) && state.enabled !== false);
}

/** `plain` is of a copy of the operator's home, `own`, with nothing left out or switched off. */
export function requireHooks(plain: Inspection, managed: Inspection, own: string): void {
  const inForce = new Map(managed.running.map(({ key, currentHash }) => [key, currentHash]));
  for (const { key, currentHash, command } of plain.running) {
    const refuse = (reason: string): never => {
      const message = `plain Codex would run the hook ${key}, which would not be in force here; ${reason}`;
      throw unusable(message);
    };
    if (inForce.get(key) !== currentHash) refuse(TARGET_ADVICE);
    // Codex carries on when a hook's script is missing.
    for (const [, path = ""] of command.matchAll(PATH_IN_HOME)) {
      if (existsSync(join(own, path)) && !existsSync(join(managed.home, path))) {
        refuse(`$CODEX_HOME/${path} is not copied, so name it by its full path`);
      }
    }
  }
}
