// Runs one program under Codex, with no model.
import { resolve } from "node:path";
import type { Ending, Mode, OutputItem } from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { attestUnparsed } from "../seal/attestation.js";
import type { RunOptions, RunResult } from "../session/session.js";
import { AnswerConfirmer } from "./channel/answer-confirmer.js";
import type { CommandReport } from "./channel/command-watch.js";
import { ReportReader } from "./channel/reports.js";
import { OperatorHome } from "./config/operator-home.js";
import type { Prompt } from "./driver/prompts.js";
import { TRIGGER } from "./driver/provider.js";
import { runScriptedTurn } from "./driver/scripted-turn.js";
import type { ToolchainOptions } from "./install/toolchain.js";
import { type CodexResume, planNewJournal } from "./journal.js";
import { resolveAddedRoots } from "./sandbox/added-roots.js";
import { declineLeaving, findSandboxFault, grantedSandbox } from "./sandbox/grant.js";
import { narrower, requireWithinMode, type SandboxMode } from "./sandbox/permissions.js";
import type { TargetOptions } from "./sandbox/redirect.js";
import { workspaceWriteRoots, WritableRoots } from "./sandbox/writable-roots.js";
import { setStage, type StageOptions } from "./stage.js";

const REPORT_POLL_MS = 20;
/** How long Codex has to finish its turn once the program has ended, or was told to. */
const WIND_DOWN_MS = 3000;

/** What the operator chooses by flags. */
export interface CodexChoices extends ToolchainOptions, TargetOptions {
  sandbox: SandboxMode;
  writableRoot?: string[] | undefined;
  approvalPolicy?: string | undefined;
}

export interface CodexRunOptions
  extends CodexChoices, StageOptions, Pick<RunOptions, "signal" | "onOutput" | "onNotification"> {
  store: Record<string, unknown>;
  prompt: Prompt;
  /** A journal to go on with, whose doubts are resolved. `journal` is the path of a new one. */
  resume?: CodexResume | undefined;
}

export interface CodexRunResult extends Omit<RunResult, "calls"> {
  /** Set if the connection to the target broke, so that what the program did there is unknown. */
  loss?: unknown;
  commands?: CommandReport | undefined;
  /** Holds the lines that the evidence log could not take. */
  unrecorded?: unknown;
}

/** A narrower grant lifts no guard: another job may have run with the same flags. */
export function writableUnder(
  { sandbox, writableRoot = [] }: CodexChoices,
  granted?: SandboxMode,
  operator = new OperatorHome(),
): WritableRoots {
  const modes = [sandbox, narrower(sandbox, granted)];
  if (!modes.includes("workspace-write")) return new WritableRoots([]);
  const added = writableRoot.map((root) => resolve(root));
  return workspaceWriteRoots(process.cwd(), added, operator.layers(process.cwd()));
}

export async function runUnderCodex(
  mode: Mode,
  text: string,
  options: CodexRunOptions,
): Promise<CodexRunResult> {
  const { resume, store } = options;
  const workspace = process.cwd();
  const operator = new OperatorHome();
  const granted = mode === "reference" ? grantedSandbox(text) : undefined;
  const sandbox = narrower(options.sandbox, granted);
  const pins = [{ name: TRIGGER, text, isRepeatable: false }];
  const journal =
    options.journal === undefined ? resume?.plan() : planNewJournal(options.journal, options);
  await using stage = await setStage(
    { ...options, journal: resume?.path ?? options.journal },
    {
      operator,
      workspace,
      sandbox,
      writable: writableUnder(options, granted, operator),
      // A grant that the target cannot enforce is the host's to refuse, after the approvals.
      needsSandbox: !granted && sandbox !== "danger-full-access",
      pinned: { mode, pins, store, divertsOutput: true, journal },
    },
  );
  const { launchDir, remote, redirection, signer, log } = stage;
  const target = remote?.target;
  const addedRoots = await resolveAddedRoots(options.writableRoot ?? [], options.sandbox, remote);
  let pingCodex: (() => Promise<unknown>) | undefined;
  const confirmer = new AnswerConfirmer(launchDir.plan, () =>
    Promise.all([pingCodex?.(), redirection?.ping()]),
  );
  const cancellation: AbortSignal = AbortSignal.any(
    [options.signal, target?.loss, confirmer.failure].filter((each) => each !== undefined),
  );

  using reports = new ReportReader(launchDir.plan.reportFile);
  const output: OutputItem[] = [];
  const stop = new AbortController();
  let ending: Ending | undefined;
  let commands: CommandReport | undefined;
  let refusal: SealrunError | undefined;
  let windDown: NodeJS.Timeout | undefined;
  const follow = (): void => {
    if (cancellation.aborted && !windDown) {
      // Taking the run's one claim means that it has not started, and never will.
      if (launchDir.plan.claimRun(0)) ending = cancelledBeforeStart(mode, text);
      launchDir.plan.cancel();
    }
    for (const report of reports.read()) {
      if (report.type === "notification") options.onNotification?.(report.text);
      if (report.type === "resumed") resume?.onTakeOver?.();
      if (report.type === "warning") options.warn(report.text);
      if (report.type === "unwritten") log?.unwritten.splice(0, Infinity, ...report.lines);
      if (report.type === "ended") ({ ending, commands } = report);
      if (report.type === "refused") refusal = new SealrunError(report.code, report.message);
      if (report.type === "answered") confirmer.confirm(report.count, cancellation);
      if (report.type !== "output") continue;
      output.push(report.item);
      options.onOutput?.(report.item);
    }
    if (ending || cancellation.aborted) windDown ??= setTimeout(() => stop.abort(), WIND_DOWN_MS);
  };

  const polling = setInterval(follow, REPORT_POLL_MS);
  const turn = {
    ...options,
    ...stage,
    workspace,
    sandbox,
    addedRoots,
    checkSandbox(type: string) {
      if (!granted) return requireWithinMode(sandbox, type);
      const fault = findSandboxFault(granted, options.sandbox, type, target?.sandboxFault);
      if (fault) options.warn(fault);
      else launchDir.plan.markEnforced(granted);
    },
    onReady(ping: () => Promise<unknown>) {
      pingCodex = ping;
      // The host takes the lock next, and checks that the journal is still the same.
      resume?.[Symbol.dispose]();
    },
    promptLeaving:
      granted && granted !== "danger-full-access"
        ? declineLeaving(granted, options.warn)
        : undefined,
    signal: stop.signal,
  };
  const answer = await runScriptedTurn(turn).catch((error: unknown) => error);
  clearInterval(polling);
  follow();
  clearTimeout(windDown);
  const loss =
    (await redirection?.finish()) ??
    (ending?.category === "cancelled" ? confirmer.failure.reason : undefined);
  if (loss && signer && ending?.receipt) {
    ending.receipt = signer.withUnknownEffects(text, ending.receipt);
  }
  if (ending) return { ...ending, output, commands, loss, unrecorded: log?.finish() };
  if (refusal) throw refusal;
  if (loss) throw loss;
  if (answer instanceof SealrunError) throw answer;
  const said = `(Codex: ${messageOf(answer).trim()})`;
  if (launchDir.plan.claimRun(0)) {
    throw new SealrunError("unavailable", `the program was never started ${said}`);
  }
  throw new SealrunError("outcome_unknown", `the host reported no ending ${said}`);
}

function cancelledBeforeStart(mode: Mode, text: string): Ending {
  const attestation = mode === "reference" ? attestUnparsed(text, "cancelled") : undefined;
  return { category: "cancelled", error: "cancelled", attestation };
}
