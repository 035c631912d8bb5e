// What of the operator's configuration a launch keeps.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { denyCopies } from "../sandbox/permissions.js";
import { ENVIRONMENTS_FILE, type TargetOptions } from "../sandbox/redirect.js";
import type { CodexArguments } from "./arguments.js";
import { localExecutableOverrides, removeLocalExecutables } from "./local-executables.js";
import type { OperatorHome } from "./operator-home.js";

/** What Codex makes its configuration of. */
export interface Place {
  operator: OperatorHome;
  workspace: string;
  /** Set for a launch, whose threads Codex starts by itself. */
  args?: CodexArguments;
}

export interface HomeOptions extends TargetOptions {
  warn: (message: string) => void;
}

/** Returns the overrides that Codex must be given with that home. */
export function fillHome(home: string, place: Place, options: HomeOptions): string[] {
  const { operator, workspace, args } = place;
  const hasTarget = options.target !== undefined;
  const isStrict = hasTarget && !options.allowLocalPrograms;
  const removed = new Set<string>();
  if (isStrict && existsSync(join(operator.path, "hooks.json"))) removed.add("hooks.json");
  const omitted = [...(hasTarget ? [ENVIRONMENTS_FILE] : []), ...removed];
  operator.carryTo(home, omitted, (config) => {
    // The scripted turn needs a model that Codex itself knows.
    if (!args) delete config.model_catalog_json;
    denyCopies(config, operator.path, home);
    if (isStrict) for (const name of removeLocalExecutables(config)) removed.add(name);
  });
  if (removed.size > 0) {
    options.warn(`left out ${[...removed].join(", ")}; --allow-local-programs keeps such settings`);
  }
  return isStrict ? localExecutableOverrides(operator.foreignLayers(workspace)) : [];
}
