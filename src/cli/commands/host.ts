import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { requireUsableApprovers } from "../../admission/approvals.js";
import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { serviceOf } from "../../host/run-session.js";
import { serveStdio } from "../../host/stdio.js";
import { type NetworkAddress, parseAddress } from "../../listener/address.js";
import { buildRuntime, type Supervisor, type Wiring } from "../../runtime/supervisor.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, reportError, UNCHECKED_APPROVALS, UsageError } from "../exit.js";
import { requireRoot, settingsFrom } from "../inputs/settings.js";
import { SERVER_WIRING, warnOfMissingAddon } from "../running/local-runtime.js";

/** How long the readers of stdout and stderr are given to take what is left. */
const TEARDOWN_MS = 5000;
/** How long the results of cancelled cells are given to leave, before a stdio host exits. */
const DELIVERY_MS = 100;

export default async function (flags: SettingsFlags): Promise<number> {
  // Codex passes its host no flags of ours, but it does pass its environment.
  const config = process.env.SEALRUN_HOST_CONFIG ?? flags.config;
  if (config !== (flags.config ?? config)) {
    throw new UsageError("--config and SEALRUN_HOST_CONFIG name different files");
  }
  const settings = await settingsFrom({ ...flags, config });
  const { host, policy } = settings;
  const address = parseAddress(host.listen);
  const { approvers, deciders, revoked } = policy;
  if (settings.referenceOnly || (host.evidence ?? flags.signingKey)) requireRoot(settings);
  if (!("ip" in address) && (host.tlsCert ?? host.tlsKey ?? host.clientCa ?? host.tokenFile)) {
    throw new UsageError("TLS needs --listen with an address, and so does a token");
  }
  for (const keys of [approvers, deciders].filter((path) => path !== undefined)) {
    await requireUsableApprovers({ approvers: keys, revoked }).catch((error: unknown) => {
      throw new UsageError(`${UNCHECKED_APPROVALS}: ${messageOf(error)}`);
    });
  }
  return "ip" in address
    ? serveUntilStopped(settings, address)
    : serveParent(settings, address.protocol === "grpc+stdio");
}

async function serve(
  settings: Settings,
  wiring: Wiring,
  untilDone: (supervisor: Supervisor) => Promise<number>,
): Promise<number> {
  await using supervisor = buildRuntime(settings, wiring);
  supervisor.warmUp();
  const status = await untilDone(supervisor);
  const { evidence } = supervisor;
  const exit = () => process.exit(evidence?.unwritten.length ? Exit.failed : status);
  setTimeout(exit, TEARDOWN_MS).unref();
  const unrecorded = evidence?.finish();
  return unrecorded ? reportError(unrecorded) : status;
}

/** A signal cancels the cells, so that each is attested and recorded before the host exits. */
function serveParent(settings: Settings, isGrpc: boolean): Promise<number> {
  return serve(settings, SERVER_WIRING, async (supervisor) => {
    warnOfMissingAddon();
    const signalled = Promise.withResolvers<number>();
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(name, () => signalled.resolve(128 + constants.signals[name]));
    }
    const served = serveStdio(serviceOf(supervisor), isGrpc, settings.host.sendDuration);
    const status = await Promise.race([served.then(() => Exit.completed), signalled.promise]).catch(
      reportError,
    );
    await supervisor.close();
    if (status > 128) await sleep(DELIVERY_MS);
    return status;
  });
}

/** SIGTERM and SIGHUP drain it, as does a failure to keep evidence. Ctrl-C cancels its cells. */
async function serveUntilStopped(settings: Settings, address: NetworkAddress): Promise<number> {
  const terminated = new AbortController();
  const interrupted = new AbortController();
  const failed = new AbortController();
  for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, () => terminated.abort());
  process.once("SIGINT", () => interrupted.abort());
  const [{ Listener }, { Telemetry, withoutPaths }] = await Promise.all([
    import("../../listener/listener.js"),
    import("../../listener/telemetry.js"),
  ]);
  const telemetry = new Telemetry();
  const wiring: Wiring = {
    subscriber: telemetry.subscriber,
    warn: (message) => telemetry.log.warn(withoutPaths(message)),
    onEvidenceFailure: () => failed.abort(),
  };
  return serve(settings, wiring, async (supervisor) => {
    const { listener, url } = await Listener.start(supervisor, telemetry, address);
    console.log(url);

    const stop = AbortSignal.any([terminated.signal, interrupted.signal, failed.signal]);
    if (!stop.aborted) await once(stop, "abort");
    if (failed.signal.aborted) listener.log.error("the evidence file cannot be written");
    setTimeout(() => interrupted.abort(), settings.host.drainMs);
    const isClean = await listener.drain(interrupted.signal);
    return isClean && !failed.signal.aborted ? Exit.completed : Exit.failed;
  });
}
