// What a resume asks for, and whether its journal allows that.
import { isDeepStrictEqual } from "node:util";
import { referenceDigest } from "../backend/reference-digest.js";
import type { CellLimits } from "../contract/limits.js";
import { definedIn } from "../plumbing/schema.js";
import { referenceIn } from "../seal/reference.js";
import type { Amendment, History } from "./history.js";
import type { LineOf } from "./lines.js";
import { canGoOn } from "./progress.js";

export interface ResumeChanges {
  /** The failed calls to make again. */
  retry?: number[] | undefined;
  /** The JSON text of a reference to go on with. */
  program?: string | undefined;
  /** Of these, only the limit that ended the run can be raised. */
  limits?: Partial<CellLimits> | undefined;
}

/** The other fields say what the run must have been. */
export interface ResumeRequest extends ResumeChanges {
  codex?: LineOf<"start">["codex"];
  isCode?: boolean | undefined;
  /** `null` is a run that has none. */
  tenant?: string | null | undefined;
}

/** `failed` has the calls whose latest result is a failure. */
export function whyNotResumable(history: History, request: ResumeRequest, failed: Set<number>) {
  const { start } = history;
  const { codex, isCode, tenant } = request;
  if (isCode && start.kind !== "code") return "it is not a run of a model's code";
  if (tenant !== undefined && tenant !== (start.tenant ?? null)) {
    return "it belongs to another tenant";
  }
  if (!start.store) return "it is from a directory of journals, which are for show and replay only";
  return findChangeFault(history, request, failed) ?? findPlaceFault(start, codex);
}

function findChangeFault(history: History, changes: ResumeChanges, failed: Set<number>) {
  const { start, end, tail, open } = history;
  const { retry = [], program } = changes;
  const ended = `its run ended as ${end?.category}`;
  if (end?.category === "completed") return ended;
  if (program !== undefined && start.kind !== "reference") {
    return "its run was not of a reference, so no other program can go on with it";
  }
  if (program !== undefined && !referenceIn(program)) return "the new program is malformed";
  const retriable = tail.flatMap(({ call }) => (call && failed.has(call.id) ? call.id : []));
  const wrong = retry.find((id) => !retriable.includes(id));
  if (wrong !== undefined) {
    if (open.has(wrong)) return `call ${wrong} has no result, so there is no failure to retry`;
    if (!failed.has(wrong)) return `it has no call ${wrong} that failed`;
    return `call ${wrong} cannot be retried, because the program has made calls since it failed`;
  }
  if (canGoOn(history) || retry.length > 0 || program !== undefined) return undefined;
  const ways = [
    ...(retriable.length > 0 ? [`retry call ${retriable.join(" and ")}`] : []),
    ...(start.kind === "reference" ? ["give a fixed program"] : []),
  ];
  return ways.length > 0 ? `${ended}. To finish it, ${ways.join(", or ")}` : ended;
}

function findPlaceFault(start: LineOf<"start">, codex: ResumeRequest["codex"]) {
  // A run that named no approval policy leaves the choice to its resume.
  const approvalPolicy = start.codex?.approvalPolicy && codex?.approvalPolicy;
  const given = codex && definedIn({ ...codex, approvalPolicy });
  if (isDeepStrictEqual(start.codex, given)) return undefined;
  if (!start.codex) return 'its run was not under Codex, so use "sealrun resume"';
  const { workspace, target, sandbox, approvalPolicy: recorded } = start.codex;
  const place = `in ${workspace}, with ${target === undefined ? "no target" : `the target ${target}`}`;
  const flags = `--sandbox ${sandbox}${recorded ? ` --approval-policy ${recorded}` : ""}`;
  return `its run was under Codex, so use "sealrun codex resume" ${place} and ${flags}`;
}

export function amendmentFor({ start, end }: History, changes: ResumeChanges): Amendment {
  const { retry = [], program = start.program, limits = {} } = changes;
  const raised = Object.entries(limits).filter(([name]) => name === end?.limit);
  const isChanged = program !== start.program;
  return {
    ...(retry.length > 0 && { retry }),
    ...(isChanged && { isNewCode: referenceDigest(program) !== referenceDigest(start.program) }),
    change: {
      ...(isChanged && { program }),
      ...(raised.length > 0 && { limits: { ...start.limits, ...Object.fromEntries(raised) } }),
    },
  };
}
