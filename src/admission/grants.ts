// What a program gets of all that its host offers.
import type { Grants } from "../seal/program.js";
import { hasTellingKey, toolKey } from "../tools/key.js";

/** The tool of that name, or else the only one that is the same name with other punctuation as `_`. */
function grantedBy<Tool extends { name: string }>(grant: string, tools: readonly Tool[]) {
  const exact = tools.find(({ name }) => name === grant);
  if (exact || !hasTellingKey(grant)) return exact;
  const [only, another] = tools.filter(
    ({ name }) => hasTellingKey(name) && (toolKey(name) === grant || name === toolKey(grant)),
  );
  return another ? undefined : only;
}

export function grantedTools<Tool extends { name: string }>(
  grants: Grants,
  offered: readonly Tool[],
) {
  const granted = new Set(grants.tools.map((grant) => grantedBy(grant, offered)));
  return offered.filter((tool) => granted.has(tool));
}

/** Each thing that the program needs and cannot have, as a sentence for the operator. */
export function findGrantFaults(
  grants: Grants,
  offered: { tools: readonly { name: string }[]; allowEval: boolean; sandbox?: Grants["sandbox"] },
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
