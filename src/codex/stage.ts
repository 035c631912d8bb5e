// The steps that `run` and `launch` both take before Codex starts.
import { addAbortListener } from "node:events";
import { deciderFiles } from "../admission/consent.js";
import { forSource, type Settings } from "../config/settings.js";
import { EvidenceLog } from "../evidence/evidence-log.js";
import { journalsIn } from "../journal/directory.js";
import { Root } from "../seal/root.js";
import type { Plan } from "./channel/plan.js";
import { openSigner } from "./channel/signing.js";
import type { CodexArguments } from "./config/arguments.js";
import { settingsFor } from "./config/forced-settings.js";
import { fillHome, type HomeOptions, type Place } from "./config/managed-home.js";
import { keepProtections } from "./config/protections.js";
import { unusable } from "./errors.js";
import { findOnPath } from "./install/installation.js";
import { requireOurHost } from "./install/probe.js";
import { stateDirOf, Toolchain, type ToolchainOptions } from "./install/toolchain.js";
import { type GuardedFiles, guardFiles } from "./sandbox/guarded-files.js";
import { watchMountPoints } from "./sandbox/mount-points.js";
import { connectWorkspace, redirect } from "./sandbox/redirect.js";
import { realPath, type WritableRoots } from "./sandbox/writable-roots.js";

export interface StageOptions extends ToolchainOptions, HomeOptions, GuardedFiles {
  settings: Settings;
  onVerified?: (codexVersion: string) => void;
}

interface Needs extends Place {
  writable: WritableRoots;
  needsSandbox: boolean;
  /** The mode that receipts name. */
  sandbox: string;
  pinned: Plan["pinned"];
  /** Where the host is to append evidence, if the settings name no file. */
  evidence?: string;
  /** The home that Codex will start in, if it is not the launch directory's. */
  home?: string;
}

/** Dispose of the result once Codex has ended. */
export async function setStage(options: StageOptions, needs: Needs) {
  const { operator, workspace, writable, args } = needs;
  const isAttested = needs.pinned?.mode === "reference";
  const given = withCheckedRoot(options.settings);
  const host = { ...given.host, evidence: given.host.evidence ?? needs.evidence };
  const settings = isAttested ? { ...given, host } : forSource(given);
  if (!isAttested) refuseUnapprovedCode(settings, args);
  const sshKeygen = deciderFiles(settings.policy) && findSshKeygen();
  guardFiles({ ...options, sshKeygen, stateDir: stateDirOf(options) }, writable);
  const signer = openSigner(settings, options);
  const toolchain = new Toolchain(options, writable);

  await using stack = new AsyncDisposableStack();
  const remote = stack.use(await connectWorkspace(options, workspace, needs.needsSandbox));
  const probed = { toolchain, operator, target: remote?.target, overrides: args?.overrides };
  const { codexVersion, hasDaemon } = await requireOurHost(probed);
  options.onVerified?.(codexVersion);

  // The host has no way to report a file that it cannot write.
  const { evidence, journalDir } = settings.host;
  const forLog = { codexVersion, signLine: signer?.signLine };
  const log = evidence === undefined ? undefined : new EvidenceLog(evidence, forLog);
  if (journalDir !== undefined) journalsIn(journalDir, options.warn);
  const launchDir = stack.use(
    toolchain.makeLaunchDirectory({
      settings: settingsFor(codexVersion, settings),
      sshKeygen: sshKeygen && realPath(sshKeygen),
      signerPid: signer && process.pid,
      ...(needs.pinned && { pinned: { ...needs.pinned, codexVersion } }),
    }),
  );
  stack.use(signer?.serve(launchDir.plan.path, codexVersion, needs.sandbox));
  stack.use(remote && addAbortListener(remote.target.loss, () => launchDir.plan.markTargetLost()));
  const forced = fillHome(launchDir.home, needs, options);
  const protections = await keepProtections({
    ...needs,
    launchDir,
    codexVersion,
    forced,
    requiresServers: needs.pinned !== undefined,
    warn: options.warn,
  });
  // Codex was asked about a copy, since other launches may be using this one.
  if (needs.home) fillHome(needs.home, needs, { ...options, warn() {} });
  stack.use(watchMountPoints(remote ? [] : writable.paths));
  const redirection = remote && stack.use(await redirect(remote, launchDir, needs.home));
  const held = stack.move();
  const stage = { ...protections, hasDaemon, launchDir, remote, redirection, signer, log };
  return { ...stage, [Symbol.asyncDispose]: () => held.disposeAsync() };
}

/** The host has another working directory, and no way to report a bad root. */
function withCheckedRoot(settings: Settings): Settings {
  if (settings.root === undefined) return settings;
  using _root = new Root(settings.root);
  return { ...settings, root: realPath(settings.root) };
}

/** The host would refuse each cell, and Codex would tell only the model. */
function refuseUnapprovedCode(settings: Settings, args: CodexArguments | undefined): void {
  if (settings.policy.approvers === undefined || !settings.referenceOnly) return;
  const advice = args ? "name them with --pin" : 'build one and use "codex run"';
  const message = `with approvers, only approved programs run; ${advice}, or leave the approvers out`;
  throw unusable(message);
}

function findSshKeygen(): string {
  const path = findOnPath("ssh-keygen");
  if (path) return path;
  throw unusable("--approvers or --deciders needs ssh-keygen on PATH; install the OpenSSH client");
}
