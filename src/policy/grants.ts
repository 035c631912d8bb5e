// What a program gets of all that its host offers.
import { type CellLimits, narrowLimits } from "../contract/limits.js";
import type { RuleSet } from "../contract/rules.js";
import type { Grants, Program } from "../seal/program.js";
import type { ToolSpec } from "../session/backend.js";
import { toolKey } from "../session/tool-key.js";

export interface Terms {
  rules: RuleSet;
  tools: readonly ToolSpec[];
  limits: CellLimits;
  allowEval: boolean;
  globals: "codex" | "web";
  /** The Codex sandbox that is enforced, or `"any"` if the mode can change. Absent outside Codex. */
  sandbox?: Grants["sandbox"];
}

export function applyGrants({ grants, globals }: Program, offered: Terms): Terms {
  const granted = new Set(grants.tools.map(toolKey));
  return {
    ...offered,
    tools: offered.tools.filter(({ name }) => granted.has(toolKey(name))),
    limits: narrowLimits(offered.limits, grants.limits ?? {}),
    allowEval: offered.allowEval && grants.eval === true,
    globals: globals ?? offered.globals,
  };
}

/** Each thing that the program needs and cannot have, as a sentence for the operator. */
export function findGrantFaults(
  grants: Grants,
  offered: { tools: readonly { name: string }[] } & Pick<Terms, "allowEval" | "sandbox">,
): string[] {
  const tools = new Set(offered.tools.map(({ name }) => toolKey(name)));
  const faults = grants.tools
    .filter((name) => !tools.has(toolKey(name)))
    .map((name) => `it needs the tool ${JSON.stringify(name)}, which the host lacks`);
  if (grants.eval && !offered.allowEval) faults.push("it needs eval, which takes --allow-eval");
  const { sandbox = offered.sandbox && "read-only" } = grants;
  if (sandbox !== "any" && sandbox !== offered.sandbox) {
    faults.push(
      `it needs Codex's ${sandbox} sandbox, which takes "codex run --sandbox ${sandbox}"`,
    );
  }
  return faults;
}
