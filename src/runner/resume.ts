// Goes on with a journal's run, in a session of its own.
import { referenceText, type SessionBackend } from "../backend/backend.js";
import type { CodeResult } from "../code/result.js";
import { checkCellLimits } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import type { CellLimits } from "../contract/limits.js";
import { type OnDoubt, type Resolution, resolveDoubts } from "../journal/doubts.js";
import { callValuesOf } from "../journal/lines.js";
import type { ResumeChanges } from "../journal/resume-request.js";
import type { Standing } from "../journal/resume.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import type { Reference } from "../seal/reference.js";
import type { SessionTools } from "../session/cell-callbacks.js";
import {
  CELL_OPTIONS,
  type CodeOptions,
  type RunOptions,
  type RunResult,
  UserSession,
} from "../session/session.js";
import { CallTally } from "../tools/tally.js";
import { listTools } from "../tools/tools.js";

export interface ResumeOptions extends Omit<RunOptions & CodeOptions, "journal"> {
  /** Can narrow the limits that the run had, and raise the one that ended it. */
  limits?: Partial<CellLimits> | undefined;
  /** The failed calls to make again. The program must have made no call since. */
  retry?: readonly number[] | undefined;
  /** Another reference, or its JSON text, to go on with. It must make the recorded calls. */
  program?: Reference | string | undefined;
  /** The resume is refused unless the run is this tenant's. */
  tenant?: string | undefined;
  /** Asked about each call that was started and has no result, before anything runs. */
  onDoubt?: OnDoubt | undefined;
}

/** A journal that is fit to be resumed, and that nobody else can take until this is disposed of. */
export interface HeldRun extends AsyncDisposable {
  readonly standing: Standing;
  /** The session's one cell follows the journal. */
  open(
    limits: Partial<CellLimits>,
    resolutions: Map<number, Resolution>,
  ): SessionBackend | Promise<SessionBackend>;
}

const OWN_OPTIONS = ["limits", "retry", "program", "tenant", "onDoubt"];
const OPTIONS = [...CELL_OPTIONS, "onOutput", "onLog", "receipt", ...OWN_OPTIONS];

/** What the journal must know of the options, as it is held. */
export function changesOf(options: ResumeOptions): ResumeChanges {
  refuseUnknownOptions(options, OPTIONS);
  const { retry = [], program, limits } = options;
  if (!Array.isArray(retry) || !retry.every(Number.isSafeInteger)) {
    throw new TypeError('"retry" must be an array of the numbers of calls');
  }
  const text = program === undefined ? undefined : referenceText(program);
  return { retry: [...retry], program: text, limits: checkCellLimits(limits) };
}

export async function resumeRun(
  held: HeldRun,
  { tools, hooks }: SessionTools,
  given: Omit<ResumeOptions, "tenant">,
): Promise<RunResult | CodeResult> {
  const { limits = {}, onDoubt, retry: _retry, program: _program, ...options } = given;
  const { standing } = held;
  const { kind, program, keyPrefix, inDoubt } = standing;
  if (standing.asksApproval && ![...hooks, options].some(({ approve }) => approve)) {
    const message = 'the run cannot be resumed without "approve", which decided its calls';
    throw new SealrunError("invalid_settings", message);
  }
  const offered = [...listTools(options.tools ?? tools)];
  const resolutions = await resolveDoubts(standing, onDoubt, (name) =>
    offered.some(([spec, { idempotent }]) => spec.name === name && idempotent === true),
  );
  const tally = new CallTally(standing.calls);
  for (const call of inDoubt) {
    const answer = resolutions.get(call.id);
    if (typeof answer === "object") tally.addAnswered(call, answer, callValuesOf(standing));
  }
  const backend = await held.open(limits, resolutions);
  await using session = new UserSession(backend, tools, hooks, { keyPrefix, tally });
  return await (kind === "code"
    ? session.runCode(program, options)
    : session.run(program, options));
}
