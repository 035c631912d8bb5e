// Runs one program under Codex, with no model.
import { resolve } from "node:path";
import type { Settings } from "../config/settings.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { PathMap } from "../exec-server/paths.js";
import { attest } from "../seal/attestation.js";
import { Root } from "../seal/root.js";
import type { Ending, Mode, OutputItem } from "../session/backend.js";
import type { RunOptions, RunResult } from "../session/session.js";
import type { Approve } from "./approvals.js";
import { settingsFor } from "./forced-settings.js";
import type { CommandReport } from "./host/command-watch.js";
import { JournalReader } from "./host/journal.js";
import { fillHome, type HomeOptions } from "./managed-home.js";
import { OperatorHome } from "./operator-home.js";
import { requireWithinMode, type SandboxMode } from "./permissions.js";
import { requireOurHost } from "./probe.js";
import { keepProtections } from "./protections.js";
import { TRIGGER } from "./provider.js";
import { connectTarget, redirect, requireSandbox } from "./redirect.js";
import { runScriptedTurn } from "./scripted-turn.js";
import { Toolchain, type ToolchainOptions } from "./toolchain.js";
import { realPath, workspaceWriteRoots, WritableRoots } from "./writable-roots.js";

const JOURNAL_POLL_MS = 20;
/** How long Codex has to finish its turn once the program has ended, or was told to. */
const WIND_DOWN_MS = 3000;

export interface CodexRunOptions extends ToolchainOptions, HomeOptions, Omit<RunOptions, "tools"> {
  settings: Settings;
  store: Record<string, unknown>;
  sandbox: SandboxMode;
  approvalPolicy?: string | undefined;
  approve: Approve;
  onVerified?: (codexVersion: string) => void;
}

export interface CodexRunResult extends RunResult {
  /** Set if the connection to the target broke, so that what the program did there is unknown. */
  loss?: unknown;
  commands?: CommandReport | undefined;
}

/** The host has another working directory, and no way to report a bad root. */
export function withCheckedRoot(settings: Settings): Settings {
  if (settings.root === undefined) return settings;
  using _root = new Root(settings.root);
  return { ...settings, root: realPath(resolve(settings.root)) };
}

export function writableUnder(sandbox: SandboxMode, operator = new OperatorHome()): WritableRoots {
  if (sandbox !== "workspace-write") return new WritableRoots([]);
  return workspaceWriteRoots(process.cwd(), [], operator.layers(process.cwd()));
}

export async function runUnderCodex(
  mode: Mode,
  text: string,
  options: CodexRunOptions,
): Promise<CodexRunResult> {
  const workspace = process.cwd();
  const settings = withCheckedRoot(options.settings);
  const operator = new OperatorHome();
  const writable = writableUnder(options.sandbox, operator);
  const toolchain = new Toolchain(options, writable);
  await using target = await connectTarget(options);
  if (target) requireSandbox(target, options.sandbox);
  const paths = target && new PathMap(workspace, target.facts.directory);
  const { codexVersion } = await requireOurHost({ toolchain, operator, target, overrides: [] });
  options.onVerified?.(codexVersion);

  const programs = [{ name: TRIGGER, text, isRepeatable: false }];
  const pinned = { mode, programs, store: options.store, divertsOutput: true };
  using stage = toolchain.stage({ settings: settingsFor(codexVersion, settings), pinned });
  // The script needs a model that Codex itself knows.
  const forced = fillHome(
    stage.home,
    operator,
    workspace,
    options,
    (config) => delete config.model_catalog_json,
  );
  const { overrides, keepsPlugins } = await keepProtections({
    stage,
    operator,
    workspace,
    codexVersion,
    given: [],
    forced,
    requiresServers: true,
    warn: options.warn,
  });
  await using redirection = target && paths && (await redirect(target, paths, stage));
  const cancellation = AbortSignal.any(
    [options.signal, target?.loss].filter((each) => each !== undefined),
  );

  using journal = new JournalReader(stage.plan.journal);
  const output: OutputItem[] = [];
  const stop = new AbortController();
  let ending: Ending | undefined;
  let commands: CommandReport | undefined;
  let windDown: NodeJS.Timeout | undefined;
  const follow = (): void => {
    if (cancellation.aborted && !windDown) {
      // Taking the run's one claim means that it has not started, and never will.
      if (stage.plan.claimRun(0)) ending = cancelledBeforeStart(mode);
      stage.plan.cancel();
    }
    for (const entry of journal.read()) {
      if (entry.type === "notification") options.onNotification?.(entry.text);
      if (entry.type === "ended") ({ ending, commands } = entry);
      if (entry.type !== "output") continue;
      output.push(entry.item);
      options.onOutput?.(entry.item);
    }
    if (ending || cancellation.aborted) windDown ??= setTimeout(() => stop.abort(), WIND_DOWN_MS);
  };

  const polling = setInterval(follow, JOURNAL_POLL_MS);
  const { sandbox, approvalPolicy, approve } = options;
  const turn = {
    stage,
    workspace,
    sandbox,
    approvalPolicy,
    approve,
    checkSandbox: (type: string) => requireWithinMode(sandbox, type),
    overrides,
    keepsPlugins,
    warn: options.warn,
    variables: redirection?.variables,
    signal: stop.signal,
  };
  const lastWord = await runScriptedTurn(turn).catch((error: unknown) => error);
  clearInterval(polling);
  follow();
  clearTimeout(windDown);
  // Ending what still runs on the target may be what shows that the connection has broken.
  await redirection?.[Symbol.asyncDispose]();
  if (ending) return { ...ending, output, commands, loss: target?.loss.reason };
  target?.loss.throwIfAborted();
  if (lastWord instanceof SealrunError) throw lastWord;
  const said = `(Codex: ${messageOf(lastWord).trim()})`;
  if (stage.plan.claimRun(0)) {
    throw new SealrunError("unavailable", `the program was never started ${said}`);
  }
  throw new SealrunError("outcome_unknown", `the host reported no ending ${said}`);
}

function cancelledBeforeStart(mode: Mode): Ending {
  const attestation = mode === "reference" ? attest("cancelled", 0) : undefined;
  return { category: "cancelled", error: "cancelled", attestation };
}
