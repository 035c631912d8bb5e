// The host as a launched Codex starts it. Arguments: the plan's directory, then Codex's own.
import { serviceOf } from "../../host/run-session.js";
import { serveStdio } from "../../host/stdio.js";
import { buildRuntime, type Wiring } from "../../runtime/supervisor.js";
import { PlanDirectory } from "../channel/plan.js";
import { askLauncher } from "../channel/receipt-exchange.js";
import { PinnedService } from "./pinned-service.js";

const CANCEL_POLL_MS = 50;

const directory = new PlanDirectory(process.argv[2] ?? "");
const { settings, pinned, signerPid } = directory.read();
// The defaults could be directories that a sandboxed command can write.
Object.assign(process.env, { PATH: directory.executables, TMPDIR: directory.path });
const signElsewhere = signerPid ? askLauncher(directory.path, signerPid) : undefined;
const build = (wiring?: Wiring) => buildRuntime(settings, { ...wiring, signElsewhere });
const service = pinned && new PinnedService(build, directory, pinned);
const supervisor = service?.supervisor ?? build();
supervisor.warmUp(pinned?.mode ?? "raw");
if (pinned?.divertsOutput) {
  // With a journal, no answer reaches the program unless the launcher hears of it.
  const mustStop = () => directory.isCancelled || (pinned.journal && directory.isReportingBroken);
  setInterval(() => mustStop() && void supervisor.close(), CANCEL_POLL_MS);
}

await serveStdio(
  service ?? serviceOf(supervisor),
  process.argv.includes("grpc+stdio://"),
  settings.host.sendDuration,
);
await supervisor.close();
process.exit();
