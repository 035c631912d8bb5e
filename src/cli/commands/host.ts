import { once } from "node:events";
import { HOST_FILES, type HostSettings } from "../../config/settings.js";
import { withEvidence } from "../../host/evidence.js";
import { serveStdio } from "../../host/stdio.js";
import { type NetworkAddress, parseAddress } from "../../listener/address.js";
import { discardEarly } from "../../runtime/spawn-worker.js";
import { Supervisor } from "../../runtime/supervisor.js";
import { openEvidenceLog } from "../evidence-file.js";
import { Exit, UsageError } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { requireRoot, settingsFrom } from "../settings.js";

/** How long the readers of stdout and stderr are given to take what is left. */
const TEARDOWN_MS = 5000;

type Recorded = ReturnType<typeof withEvidence>;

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
  });
  const { host } = settings;
  const address = parseAddress(host.listen);
  if (settings.referenceOnly || host.evidence) requireRoot(settings);
  if (!("ip" in address) && (tlsCert ?? tlsKey ?? clientCa)) {
    throw new UsageError("TLS needs --listen with an address");
  }
  const inputs = HOST_FILES.filter((name) => name !== "evidence").map((name) => host[name]);
  const record = openEvidenceLog(host.evidence, [flags.config, ...inputs]);

  await using supervisor = new Supervisor(settings);
  supervisor.warmUp();
  discardEarly();
  const recorded =
    host.evidence === undefined
      ? { service: supervisor, failure: new AbortController().signal }
      : withEvidence(supervisor, record);
  if ("ip" in address) return await serveUntilStopped(supervisor, recorded, address);
  await serveStdio(recorded.service, address.protocol === "grpc+stdio", host.sendDuration);
  setTimeout(() => process.exit(Exit.completed), TEARDOWN_MS).unref();
  await supervisor.close();
  recorded.failure.throwIfAborted();
  return Exit.completed;
}

/** SIGTERM drains it, as does a failure to keep evidence. Ctrl-C cancels its cells at once. */
async function serveUntilStopped(
  supervisor: Supervisor,
  { service, failure }: Recorded,
  address: NetworkAddress,
): Promise<number> {
  const [terminated, interrupted] = [new AbortController(), new AbortController()];
  process.on("SIGTERM", () => terminated.abort()).once("SIGINT", () => interrupted.abort());
  const { Listener } = await import("../../listener/listener.js");
  const { listener, url } = await Listener.start(supervisor, service, address);
  console.log(url);

  const stop = AbortSignal.any([terminated.signal, interrupted.signal, failure]);
  if (!stop.aborted) await once(stop, "abort");
  if (failure.aborted) listener.log.error("the evidence file cannot be written");
  setTimeout(() => interrupted.abort(), supervisor.settings.host.drainMs);
  const isClean = await listener.drain(interrupted.signal);
  const status = isClean && !failure.aborted ? Exit.completed : Exit.failed;
  setTimeout(() => process.exit(status), TEARDOWN_MS).unref();
  return status;
}
