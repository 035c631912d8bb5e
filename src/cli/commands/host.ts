import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { HOST_FILES, type HostSettings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import type { EvidenceLog } from "../../evidence/evidence-log.js";
import { serveStdio } from "../../host/stdio.js";
import { type NetworkAddress, parseAddress } from "../../listener/address.js";
import { requireUsableApprovers } from "../../policy/approvals.js";
import { discardEarly } from "../../runtime/spawn-worker.js";
import { Supervisor } from "../../runtime/supervisor.js";
import { keepEvidence, openEvidence } from "../evidence-file.js";
import { Exit, reportError, UNCHECKED_APPROVALS, UsageError, warn } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { keepJournals } from "../journal-directory.js";
import { requireRoot, settingsFrom } from "../settings.js";
import { warnOfCauses, warnOfMissingAddon } from "../worker-warnings.js";

/** How long the readers of stdout and stderr are given to take what is left. */
const TEARDOWN_MS = 5000;
/** How long the results of cancelled cells are given to leave, before a stdio host exits. */
const DELIVERY_MS = 100;

export default async function (flags: SettingsFlags & Partial<HostSettings>): Promise<number> {
  const { listen, tokenFile, tlsCert, tlsKey, clientCa, evidence, drainMs, sendDuration } = flags;
  const settings = await settingsFrom(flags, {
    listen,
    tokenFile,
    tlsCert,
    tlsKey,
    clientCa,
    evidence,
    drainMs,
    sendDuration,
    journalDir: flags.journalDir,
  });
  const { host } = settings;
  const address = parseAddress(host.listen);
  if (settings.referenceOnly || host.evidence || flags.signingKey) requireRoot(settings);
  if (!("ip" in address) && (tlsCert ?? tlsKey ?? clientCa)) {
    throw new UsageError("TLS needs --listen with an address");
  }
  const { approvers, revoked } = settings.policy;
  if (approvers !== undefined) {
    await requireUsableApprovers({ approvers, revoked }).catch((error: unknown) => {
      throw new UsageError(`${UNCHECKED_APPROVALS}: ${messageOf(error)}`);
    });
  }
  const inputs = HOST_FILES.filter((name) => name !== "evidence").map((name) => host[name]);
  const log = openEvidence(host.evidence, "a", [
    flags.config,
    approvers,
    revoked,
    settings.signingKey,
    ...inputs,
  ]);

  await using supervisor = new Supervisor(settings);
  keepJournals(supervisor, host.journalDir);
  supervisor.warmUp();
  discardEarly();
  keepEvidence(supervisor, log);
  const status =
    "ip" in address
      ? await serveUntilStopped(supervisor, log, address)
      : await serveParent(supervisor, log, address.protocol === "grpc+stdio");
  setTimeout(() => process.exit(log?.unwritten.length ? Exit.failed : status), TEARDOWN_MS).unref();
  log?.finish();
  return status;
}

/** A signal cancels the cells, so that each is attested and recorded before the host exits. */
async function serveParent(
  supervisor: Supervisor,
  evidence: EvidenceLog | undefined,
  isGrpc: boolean,
): Promise<number> {
  if (evidence) evidence.onFailure = (error) => warn(error.message);
  warnOfMissingAddon();
  warnOfCauses(supervisor);
  const signalled = Promise.withResolvers<number>();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => signalled.resolve(128 + constants.signals[name]));
  }
  const served = serveStdio(supervisor, isGrpc, supervisor.settings.host.sendDuration);
  const status = await Promise.race([served.then(() => Exit.completed), signalled.promise]).catch(
    reportError,
  );
  await supervisor.close();
  if (status > 128) await sleep(DELIVERY_MS);
  return status;
}

/** SIGTERM and SIGHUP drain it, as does a failure to keep evidence. Ctrl-C cancels its cells. */
async function serveUntilStopped(
  supervisor: Supervisor,
  evidence: EvidenceLog | undefined,
  address: NetworkAddress,
): Promise<number> {
  const terminated = new AbortController();
  const interrupted = new AbortController();
  const failed = new AbortController();
  for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, () => terminated.abort());
  process.once("SIGINT", () => interrupted.abort());
  if (evidence) evidence.onFailure = () => failed.abort();
  const { Listener } = await import("../../listener/listener.js");
  const { listener, url } = await Listener.start(supervisor, address);
  console.log(url);

  const stop = AbortSignal.any([terminated.signal, interrupted.signal, failed.signal]);
  if (!stop.aborted) await once(stop, "abort");
  if (failed.signal.aborted) listener.log.error("the evidence file cannot be written");
  setTimeout(() => interrupted.abort(), supervisor.settings.host.drainMs);
  const isClean = await listener.drain(interrupted.signal);
  return isClean && !failed.signal.aborted ? Exit.completed : Exit.failed;
}
