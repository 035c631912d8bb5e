// Ordinary Codex, on our host.
import { hash } from "node:crypto";
import { join, resolve } from "node:path";
import { finishLaunch } from "./channel/launch-ending.js";
import type { PlannedPin } from "./channel/plan.js";
import { readCodexArguments, refuseLocalWork } from "./config/arguments.js";
import { hostOverrides, toFlags } from "./config/forced-settings.js";
import { betweenHomes, moveHookOverrides } from "./config/hook-keys.js";
import { instructionsOverride } from "./config/instructions.js";
import { OperatorHome } from "./config/operator-home.js";
import { parseOverride, type Table } from "./config/toml.js";
import { runInForeground } from "./driver/foreground.js";
import { codexEnvironment, stateDirOf } from "./install/toolchain.js";
import { realPath, workspaceWriteRoots } from "./sandbox/writable-roots.js";
import { setStage, type StageOptions } from "./stage.js";

/** Resolves to Codex's exit status, or to 1 in place of a 0 that would hide a fault. */
export async function launch(
  argv: string[],
  options: StageOptions & { pins: PlannedPin[] },
): Promise<number> {
  const { pins, warn } = options;
  const args = readCodexArguments(argv);
  if (options.target !== undefined) refuseLocalWork(args, options.allowLocalPrograms);
  const { flags } = args;
  const workspace = resolve(flags.get("cd")?.at(-1) ?? ".");
  const operator = new OperatorHome();
  const givenLayers = args.overrides.map((each) => parseOverride(each).layer);
  const added = (flags.get("add-dir") ?? []).flatMap((each) => [each, resolve(each)]);
  // Codex may be told to ignore the main configuration, and with it any narrowing.
  const layers = [
    ...(flags.has("ignore-user-config") ? [{}] : []),
    ...operator.layers(workspace),
    ...givenLayers,
  ];
  const ownLayers = [operator.config, ...givenLayers];
  const stateDir = realPath(stateDirOf(options));
  // It outlasts the launch, so that sessions can be resumed, each on the machine that it knows.
  const homeKey = JSON.stringify([operator.path, options.target, options.allowLocalPrograms]);
  const home = join(stateDir, "homes", hash("sha256", homeKey).slice(0, 16));
  const isPinned = pins.length > 0;
  await using stage = await setStage(options, {
    operator,
    workspace,
    args,
    home,
    evidence: join(stateDir, "evidence.jsonl"),
    // A launched Codex can change its sandbox.
    sandbox: "any",
    writable: workspaceWriteRoots(workspace, added, layers),
    needsSandbox: sandboxModeOf(flags, ownLayers) !== "danger-full-access",
    pinned: isPinned ? { mode: "reference", pins, divertsOutput: false } : undefined,
  });
  const { launchDir, remote, redirection, log } = stage;
  const warning = operator.carryLoginTo(home);
  if (warning) warn(warning);

  // A TUI would otherwise attach to a background daemon, and use that one's host.
  const noDaemon = stage.hasDaemon && !flags.has("no-daemon") ? ["--no-daemon"] : [];
  const overrides = [
    ...moveHookOverrides(stage.overrides, betweenHomes(operator.pathInKeys, home)),
    ...hostOverrides(isPinned),
    ...instructionsOverride(ownLayers, pins, remote?.paths),
  ];
  const status = await runInForeground(
    launchDir.codex,
    [...noDaemon, ...toFlags(overrides), ...args.rest],
    { ...codexEnvironment(home), ...redirection?.variables },
    remote?.target.loss,
  );
  const isSound = !log || (await finishLaunch(launchDir.plan, pins, log, warn));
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
