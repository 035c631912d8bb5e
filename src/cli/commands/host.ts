import { once } from "node:events";
import { parseAddress } from "../../host/address.js";
import { serveStdio } from "../../host/stdio.js";
import { discardEarly } from "../../runtime/spawn-worker.js";
import { Supervisor } from "../../runtime/supervisor.js";
import { Exit } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { requireRoot, settingsFrom } from "../settings.js";

/** How long a client that has closed stdin is given to read what is left. */
const TEARDOWN_MS = 5000;

export default async function (flags: SettingsFlags): Promise<number> {
  const settings = await settingsFrom(flags);
  const address = parseAddress(settings.host.listen);
  if (settings.referenceOnly) requireRoot(settings);
  await using supervisor = new Supervisor(settings);
  supervisor.warmUp();
  discardEarly();
  if (!("ip" in address)) {
    await serveStdio(supervisor, address.protocol === "grpc+stdio", settings.host.sendDuration);
    setTimeout(() => process.exit(Exit.completed), TEARDOWN_MS).unref();
    return Exit.completed;
  }
  const { listen } = await import("../../host/listener.js");
  const { server, url } = await listen(supervisor, address, settings.host);
  console.log(url);
  console.error(`codex-code-mode-host listening on ${url}`);
  await once(server, "close");
  return Exit.completed;
}
