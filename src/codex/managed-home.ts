// What of the operator's configuration a launch keeps.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { localProgramOverrides, removeLocalPrograms } from "./local-programs.js";
import type { OperatorHome } from "./operator-home.js";
import { denyCopies } from "./permissions.js";
import { ENVIRONMENTS_FILE, type TargetOptions } from "./redirect.js";
import type { Table } from "./toml.js";

export interface HomeOptions extends TargetOptions {
  warn: (message: string) => void;
}

/** Returns the overrides that Codex must be given with that home. */
export function fillHome(
  home: string,
  operator: OperatorHome,
  workspace: string,
  options: HomeOptions,
  edit?: (config: Table) => void,
): string[] {
  const hasTarget = options.target !== undefined;
  const isStrict = hasTarget && !options.allowLocalPrograms;
  const removed = new Set<string>();
  if (isStrict && existsSync(join(operator.path, "hooks.json"))) removed.add("hooks.json");
  operator.carryTo(home, {
    omitted: [...(hasTarget ? [ENVIRONMENTS_FILE] : []), ...(isStrict ? ["hooks.json"] : [])],
    edit(config) {
      edit?.(config);
      denyCopies(config, operator.path, home);
      if (isStrict) for (const name of removeLocalPrograms(config)) removed.add(name);
    },
  });
  if (removed.size > 0) {
    options.warn(`left out ${[...removed].join(", ")}; --allow-local-programs keeps such settings`);
  }
  return isStrict ? localProgramOverrides(operator.foreignLayers(workspace)) : [];
}
