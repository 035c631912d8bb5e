// Codex runs a hook only if `[hooks.state."FILE:EVENT:GROUP:INDEX"]` holds the hook's digest.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { SealrunError } from "../contract/errors.js";
import type { Hook, Inspection } from "./inspection.js";
import { isTable, type Table } from "./toml.js";

/** A plugin's key starts with its id, where any other starts with a path. */
const PLUGIN_KEY = /^[^/]*@/;
const PATH_IN_HOME = /\$\{?CODEX_HOME\b[^/\s]*\/([^\s"';|&<>)]+)/g;

function statesIn({ hooks }: Table): Table {
  return isTable(hooks) && isTable(hooks.state) ? hooks.state : {};
}

/** A key further down belongs to a project that lies in the home, and does not move. */
function moveKey(key: string, from: string, to: string): string {
  return dirname(key) === from ? join(to, key.slice(from.length)) : key;
}

/** Makes what a configuration says of the hooks in one home hold for their copies in another. */
export function moveHookStates(config: Table, from: string, to: string): void {
  const states = statesIn(config);
  for (const [key, state] of Object.entries(states)) {
    delete states[key];
    states[moveKey(key, from, to)] = state;
  }
}

export function trustsPluginHook(layers: Table[]): boolean {
  return layers
    .flatMap((layer) => Object.entries(statesIn(layer)))
    .some(([key, state]) => PLUGIN_KEY.test(key) && isTable(state) && state.enabled !== false);
}

/** `plain` is of a copy of the operator's home, `own`, with nothing left out or switched off. */
export function requireHooks(
  plain: Inspection,
  managed: Inspection,
  own: string,
  advice: string,
): void {
  const running = ({ hooks, home }: Inspection): Hook[] =>
    hooks
      .filter(({ enabled, trustStatus }) => enabled && ["trusted", "managed"].includes(trustStatus))
      .map((hook) => ({ ...hook, key: moveKey(hook.key, home, own) }));
  const inForce = new Map(running(managed).map(({ key, currentHash }) => [key, currentHash]));
  for (const { key, currentHash, command } of running(plain)) {
    const refuse = (reason: string): never => {
      const message = `plain Codex would run the hook ${key}, which would not be in force here; ${reason}`;
      throw new SealrunError("invalid_settings", message);
    };
    if (inForce.get(key) !== currentHash) refuse(advice);
    // Codex carries on when a hook's script is missing.
    for (const [, path = ""] of command.matchAll(PATH_IN_HOME)) {
      if (existsSync(join(own, path)) && !existsSync(join(managed.home, path))) {
        refuse(`$CODEX_HOME/${path} is not copied, so name it by its full path`);
      }
    }
  }
}
