// Ordinary Codex, on our host.
import { hash } from "node:crypto";
import { addAbortListener } from "node:events";
import { join, resolve } from "node:path";
import type { Settings } from "../config/settings.js";
import { EvidenceLog } from "../evidence/evidence-log.js";
import { guardApprovers, refuseUnapprovedCode } from "./approver-files.js";
import { readCodexArguments, refuseLocalWork } from "./arguments.js";
import { hostOverrides, settingsFor, toFlags } from "./forced-settings.js";
import { runInForeground } from "./foreground.js";
import type { Plan, PlannedProgram } from "./host/plan.js";
import { instructionsOverride } from "./instructions.js";
import { finishLaunch } from "./launch-ending.js";
import { fillHome, type HomeOptions } from "./managed-home.js";
import { watchMountPoints } from "./mount-points.js";
import { OperatorHome } from "./operator-home.js";
import { requireOurHost } from "./probe.js";
import { keepProtections } from "./protections.js";
import { connectWorkspace, redirect } from "./redirect.js";
import { withCheckedRoot } from "./run.js";
import { openSigner } from "./signing.js";
import { parseOverride, type Table } from "./toml.js";
import { codexEnvironment, Toolchain, type ToolchainOptions } from "./toolchain.js";
import { workspaceWriteRoots } from "./writable-roots.js";

export interface LaunchOptions extends ToolchainOptions, HomeOptions {
  settings: Settings;
  pins: PlannedProgram[];
  evidence?: string | undefined;
}

/** Resolves to Codex's exit status, or to 1 in place of a 0 that would hide a fault. */
export async function launch(args: string[], options: LaunchOptions): Promise<number> {
  const { pins } = options;
  const given = readCodexArguments(args);
  if (options.target !== undefined) refuseLocalWork(given, options.allowLocalPrograms);
  const { overrides, flags, rest } = given;
  const settings = withCheckedRoot(options.settings);
  if (pins.length === 0) refuseUnapprovedCode(settings, "name them with --pin");
  const workspace = resolve(flags.get("cd")?.at(-1) ?? ".");
  const operator = new OperatorHome();
  const givenLayers = overrides.map((each) => parseOverride(each).layer);
  const added = (flags.get("add-dir") ?? []).flatMap((each) => [each, resolve(each)]);
  // Codex may be told to ignore the main configuration, and with it any narrowing.
  const layers = [
    ...(flags.has("ignore-user-config") ? [{}] : []),
    ...operator.layers(workspace),
    ...givenLayers,
  ];
  const writable = workspaceWriteRoots(workspace, added, layers);
  const chosenEvidence =
    options.evidence && writable.requireOutside(options.evidence, "the --evidence file");
  const signer = pins.length > 0 ? openSigner(settings, options) : undefined;
  const sshKeygen = guardApprovers(settings, writable);
  const toolchain = new Toolchain(options, writable);
  const ownLayers = [operator.config, ...givenLayers];
  const needsSandbox = sandboxModeOf(flags, ownLayers) !== "danger-full-access";
  await using remote = await connectWorkspace(options, workspace, needsSandbox);
  const target = remote?.target;
  const { codexVersion, hasDaemon } = await requireOurHost({
    toolchain,
    operator,
    target,
    overrides,
  });

  const evidence = {
    path: chosenEvidence ?? join(toolchain.stateDir, "evidence.jsonl"),
    codexVersion,
  };
  const plan: Plan = {
    settings: settingsFor(codexVersion, settings),
    sshKeygen,
    signerPid: signer && process.pid,
  };
  const log = pins.length > 0 ? new EvidenceLog(evidence.path) : undefined;
  if (log) plan.pinned = { mode: "reference", programs: pins, divertsOutput: false, codexVersion };
  using launchDir = toolchain.makeLaunchDirectory(plan);
  // A launched Codex can change its sandbox.
  using _signing = signer?.serve(launchDir.plan.path, codexVersion, "any");
  using _watch = target && addAbortListener(target.loss, () => launchDir.plan.markTargetLost());
  // It outlasts the launch, so that sessions can be resumed, each on the machine that it knows.
  const homeKey = JSON.stringify([operator.path, options.target, options.allowLocalPrograms]);
  const home = join(toolchain.stateDir, "homes", hash("sha256", homeKey).slice(0, 16));
  const forced = [
    ...fillHome(home, operator, workspace, options),
    ...hostOverrides(pins.length > 0),
    ...instructionsOverride(ownLayers, pins, remote?.paths),
  ];
  // Codex is asked about a copy of that home, which other launches may be using.
  fillHome(launchDir.home, operator, workspace, { ...options, warn() {} });
  const kept = await keepProtections({
    launchDir,
    operator,
    workspace,
    codexVersion,
    flags,
    command: given.command,
    given: overrides,
    forced,
    requiresServers: pins.length > 0,
    warn: options.warn,
  });
  await using _mountPoints = watchMountPoints(remote ? [] : writable.paths);
  await using redirection = remote && (await redirect(remote, launchDir, home));
  const warning = operator.carryLoginTo(home);
  if (warning) options.warn(warning);

  // A TUI would otherwise attach to a background daemon, and use that one's host.
  const noDaemon = hasDaemon && !flags.has("no-daemon") ? ["--no-daemon"] : [];
  const status = await runInForeground(
    launchDir.codex,
    [...noDaemon, ...toFlags(kept.overrides), ...rest],
    { ...codexEnvironment(home), ...redirection?.variables },
    target?.loss,
  );
  const isSound =
    !log ||
    (await finishLaunch(launchDir.plan, pins, log, codexVersion, (text) => options.warn(text)));
  const loss = await redirection?.finish();
  if (loss) throw loss;
  return status || Number(!isSound);
}

function sandboxModeOf(flags: Map<string, string[]>, layers: Table[]): unknown {
  if (flags.has("dangerously-bypass-approvals-and-sandbox") || flags.has("yolo")) {
    return "danger-full-access";
  }
  return (
    flags.get("sandbox")?.at(-1) ?? layers.findLast((layer) => layer.sandbox_mode)?.sandbox_mode
  );
}
