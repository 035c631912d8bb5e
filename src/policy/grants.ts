// What a program gets of all that its host offers.
import { type CellLimits, narrowLimits } from "../contract/limits.js";
import type { RuleSet } from "../contract/rules.js";
import type { Grants, Program } from "../seal/program.js";
import type { ToolSpec } from "../session/backend.js";
import { hasTellingKey, toolKey } from "../session/tool-key.js";

export interface Terms {
  rules: RuleSet;
  tools: readonly ToolSpec[];
  limits: CellLimits;
  allowEval: boolean;
  globals: "codex" | "web";
  /** The Codex sandbox that is enforced, or `"any"` if the mode can change. Absent outside Codex. */
  sandbox?: Grants["sandbox"];
}

/** The tool of that name, or else the only one that is the same name with other punctuation as `_`. */
function grantedBy<Tool extends { name: string }>(grant: string, tools: readonly Tool[]) {
  const exact = tools.find(({ name }) => name === grant);
  if (exact || !hasTellingKey(grant)) return exact;
  const [only, another] = tools.filter(
    ({ name }) => hasTellingKey(name) && (toolKey(name) === grant || name === toolKey(grant)),
  );
  return another ? undefined : only;
}

export function applyGrants({ grants, globals }: Program, offered: Terms): Terms {
  const granted = new Set(grants.tools.map((grant) => grantedBy(grant, offered.tools)));
  return {
    ...offered,
    tools: offered.tools.filter((tool) => granted.has(tool)),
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
  const faults = grants.tools
    .filter((name) => !grantedBy(name, offered.tools))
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
