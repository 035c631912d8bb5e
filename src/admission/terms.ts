// What one run gets. The operator's settings are the most. A session, a program's grants and a
// journal each narrow them, in that order, and none can add a tool, a limit's room or eval.
import type { ShownTool, ToolSpec } from "../backend/backend.js";
import type { Dialect } from "../backend/code-protocol.js";
import type { Settings } from "../config/settings.js";
import { type CellLimits, narrowLimits } from "../contract/limits.js";
import { type RuleSet, ruleSetOf } from "../contract/rules.js";
import type { Attester } from "../seal/attester.js";
import type { Grants } from "../seal/program.js";
import { isProgram } from "../seal/reference.js";
import { confirmedTools } from "./consent.js";
import { grantedTools } from "./grants.js";
import { type Safeguards, safeguardsOf } from "./safeguards.js";

export interface Terms {
  rules: RuleSet;
  tools: readonly ToolSpec[];
  limits: CellLimits;
  allowEval: boolean;
  globals: Settings["globals"];
  confirm?: string[] | undefined;
  safeguards?: Safeguards | undefined;
}

/** The terms that a journal's run had. Other code that follows it has no `tools`. */
export interface RecordedTerms extends Omit<Terms, "tools" | "limits"> {
  tools?: readonly ShownTool[] | undefined;
  limits: Partial<CellLimits>;
  /** For a replay, whose record says where the run was stopped. */
  isUntimed?: boolean;
}

export type Subject =
  | { kind: "raw" | "draft"; text: string }
  | { kind: "code"; text: string; dialect: Dialect | undefined }
  | { kind: "reference"; attester: Attester };

export type RunRequest = Subject & {
  tools: readonly ToolSpec[];
  /** The session's. */
  limits: Partial<CellLimits>;
  /** The Codex sandbox that is enforced, or `"any"` if the mode can change. Absent outside Codex. */
  sandbox?: Grants["sandbox"];
  recorded?: RecordedTerms | undefined;
  /** Whether it has a journal that can be resumed. */
  canPause?: boolean | undefined;
};

export function termsOf(request: RunRequest, settings: Settings): Terms {
  const { kind, recorded } = request;
  const reference = kind === "reference" ? request.attester.reference : undefined;
  const program = isProgram(reference) ? reference : undefined;
  const grants = program?.grants;

  const tools = grants ? grantedTools(grants, request.tools) : request.tools;
  const mayEval = kind === "raw" || kind === "code" || settings.allowEval;
  // An adapter's framework has defaults of its own.
  const defaults = kind === "code" && !request.dialect ? settings.codeDefaults : {};
  const limits = [{ ...defaults, ...request.limits }, grants?.limits, recorded?.limits].reduce(
    (wider: CellLimits, narrower) => narrowLimits(wider, narrower ?? {}),
    settings.limits,
  );
  return {
    rules: recorded?.rules ?? ruleSetOf(kind),
    tools: recorded?.tools?.map((shown) => offeredAs(shown, tools)) ?? tools,
    limits: recorded?.isUntimed ? { ...limits, timeoutMs: undefined, cpuMs: undefined } : limits,
    allowEval: mayEval && (!grants || grants.eval === true) && (recorded?.allowEval ?? true),
    globals: program?.globals ?? recorded?.globals ?? settings.globals,
    confirm: confirmedTools(grants, recorded?.confirm),
    safeguards: request.kind === "reference" ? safeguardsOf(settings) : undefined,
  };
}

/** The program must see every tool that it saw before, even one that nothing now stands behind. */
function offeredAs(shown: ShownTool, offered: readonly ToolSpec[]): ToolSpec {
  const { name } = shown;
  const tool = offered.find((each) => each.name === name);
  return tool ?? { ...shown, wireName: { name }, kind: "function", isStandIn: true };
}
