// Runs one program under Codex, with no model.
import { resolve } from "node:path";
import type { Settings } from "../config/settings.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { attestUnparsed } from "../seal/attestation.js";
import { Root } from "../seal/root.js";
import type { Ending, Mode, OutputItem } from "../session/backend.js";
import type { RunOptions, RunResult } from "../session/session.js";
import { resolveAddedRoots } from "./added-roots.js";
import type { Approve } from "./approvals.js";
import { guardApprovers, refuseUnapprovedCode } from "./approver-files.js";
import { settingsFor } from "./forced-settings.js";
import type { CommandReport } from "./host/command-watch.js";
import { ReportReader } from "./host/reports.js";
import { type CodexResume, planNewJournal } from "./journal.js";
import { fillHome, type HomeOptions } from "./managed-home.js";
import { watchMountPoints } from "./mount-points.js";
import { OperatorHome } from "./operator-home.js";
import { requireWithinMode, type SandboxMode } from "./permissions.js";
import { requireOurHost } from "./probe.js";
import { keepProtections } from "./protections.js";
import { TRIGGER } from "./provider.js";
import { connectWorkspace, redirect, type TargetOptions } from "./redirect.js";
import { declineLeaving, findSandboxFault, grantedSandbox, narrower } from "./sandbox-grant.js";
import { runScriptedTurn } from "./scripted-turn.js";
import { openSigner } from "./signing.js";
import { Toolchain, type ToolchainOptions } from "./toolchain.js";
import { Voucher } from "./voucher.js";
import { realPath, workspaceWriteRoots, WritableRoots } from "./writable-roots.js";

const REPORT_POLL_MS = 20;
/** How long Codex has to finish its turn once the program has ended, or was told to. */
const WIND_DOWN_MS = 3000;

/** What the operator chooses by flags. */
export interface CodexChoices extends ToolchainOptions, TargetOptions {
  sandbox: SandboxMode;
  writableRoot?: string[] | undefined;
  approvalPolicy?: string | undefined;
}

interface CodexRunOptions
  extends CodexChoices, HomeOptions, Pick<RunOptions, "signal" | "onOutput" | "onNotification"> {
  settings: Settings;
  store: Record<string, unknown>;
  approve: Approve;
  /** The path of the evidence file. */
  attestation?: string | undefined;
  /** The path of a new journal, or one to go on with, whose doubts are resolved. */
  journal?: string | CodexResume | undefined;
  onVerified?: (codexVersion: string) => void;
}

export interface CodexRunResult extends RunResult {
  /** Set if the connection to the target broke, so that what the program did there is unknown. */
  loss?: unknown;
  commands?: CommandReport | undefined;
  /** Holds the lines that the evidence log could not take. */
  unrecorded?: unknown;
}

/** The host has another working directory, and no way to report a bad root. */
export function withCheckedRoot(settings: Settings): Settings {
  if (settings.root === undefined) return settings;
  using _root = new Root(settings.root);
  return { ...settings, root: realPath(resolve(settings.root)) };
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
  const workspace = process.cwd();
  const settings = withCheckedRoot(options.settings);
  const operator = new OperatorHome();
  if (mode === "raw") refuseUnapprovedCode(settings, 'build one and use "codex run"');
  const granted = mode === "reference" ? grantedSandbox(text) : undefined;
  const sandbox = narrower(options.sandbox, granted);
  const writable = writableUnder(options, granted, operator);
  if (options.attestation) writable.requireOutside(options.attestation, "the --attestation file");
  const signer = mode === "reference" ? openSigner(settings, options) : undefined;
  const resume = typeof options.journal === "object" ? options.journal : undefined;
  const journal =
    typeof options.journal === "string"
      ? planNewJournal(options.journal, options, writable)
      : resume?.plan(writable);
  const sshKeygen = guardApprovers(settings, writable);
  const toolchain = new Toolchain(options, writable);
  // A grant that the target cannot enforce is the host's to refuse, after the approvals.
  const needsSandbox = !granted && sandbox !== "danger-full-access";
  await using remote = await connectWorkspace(options, workspace, needsSandbox);
  const target = remote?.target;
  const addedRoots = await resolveAddedRoots(options.writableRoot ?? [], options.sandbox, remote);
  const { codexVersion } = await requireOurHost({ toolchain, operator, target, overrides: [] });
  options.onVerified?.(codexVersion);

  const programs = [{ name: TRIGGER, text, isRepeatable: false }];
  const pinned = {
    mode,
    programs,
    store: options.store,
    divertsOutput: true,
    journal,
    codexVersion,
  };
  using launchDir = toolchain.makeLaunchDirectory({
    settings: settingsFor(codexVersion, settings),
    sshKeygen,
    signerPid: signer && process.pid,
    pinned,
  });
  using _signing = signer?.serve(launchDir.plan.path, codexVersion, sandbox);
  // The script needs a model that Codex itself knows.
  const forced = fillHome(
    launchDir.home,
    operator,
    workspace,
    options,
    (config) => delete config.model_catalog_json,
  );
  const { overrides, keepsPlugins } = await keepProtections({
    launchDir,
    operator,
    workspace,
    codexVersion,
    given: [],
    forced,
    requiresServers: true,
    warn: options.warn,
  });
  await using _mountPoints = watchMountPoints(remote ? [] : writable.paths);
  await using redirection = remote && (await redirect(remote, launchDir));
  let pingCodex: (() => Promise<unknown>) | undefined;
  const voucher = new Voucher(launchDir.plan, () =>
    Promise.all([pingCodex?.(), redirection?.ping()]),
  );
  const cancellation: AbortSignal = AbortSignal.any(
    [options.signal, target?.loss, voucher.failure].filter((each) => each !== undefined),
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
      if (report.type === "ended") ({ ending, commands } = report);
      if (report.type === "refused") refusal = new SealrunError(report.code, report.message);
      if (report.type === "answered") voucher.vouchFor(report.count, cancellation);
      if (report.type !== "output") continue;
      output.push(report.item);
      options.onOutput?.(report.item);
    }
    if (ending || cancellation.aborted) windDown ??= setTimeout(() => stop.abort(), WIND_DOWN_MS);
  };

  const polling = setInterval(follow, REPORT_POLL_MS);
  const turn = {
    ...options,
    launchDir,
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
    approveLeaving:
      granted && granted !== "danger-full-access"
        ? declineLeaving(granted, (line) => options.warn(line))
        : undefined,
    overrides,
    keepsPlugins,
    variables: redirection?.variables,
    signal: stop.signal,
  };
  const answer = await runScriptedTurn(turn).catch((error: unknown) => error);
  clearInterval(polling);
  follow();
  clearTimeout(windDown);
  const loss =
    (await redirection?.finish()) ??
    (ending?.category === "cancelled" ? voucher.failure.reason : undefined);
  if (loss && signer && ending?.receipt) {
    ending.receipt = signer.withUnknownEffects(text, ending.receipt);
  }
  if (ending) return { ...ending, output, commands, loss };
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
