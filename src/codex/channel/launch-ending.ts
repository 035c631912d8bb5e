// What is left to do for the pins of a launch once Codex has gone, and its host with it.
import { setTimeout as sleep } from "node:timers/promises";
import type { EvidenceLog } from "../../evidence/evidence-log.js";
import { commandWarnings } from "./command-watch.js";
import type { PlanDirectory, PlannedPin } from "./plan.js";
import { readReports, unwrittenEvidence } from "./reports.js";

/** A host that outlives Codex cancels its cells and records them. It is given this long to do so. */
const HOST_EXIT_MS = 2000;
const POLL_MS = 50;

async function readFinalReports(path: string) {
  for (const deadline = performance.now() + HOST_EXIT_MS; ; await sleep(POLL_MS)) {
    const reports = readReports(path);
    const started = reports.filter((report) => report.type === "started");
    const ended = reports.filter((report) => report.type === "ended");
    const isFinal = started.length === ended.length || performance.now() > deadline;
    if (isFinal) return { reports, started, ended };
  }
}

/** Resolves to false if evidence is missing, or if a program overlooked a command that was running. */
export async function finishLaunch(
  plan: PlanDirectory,
  pins: PlannedPin[],
  log: EvidenceLog,
  warn: (message: string) => void,
): Promise<boolean> {
  const { reports, started, ended } = await readFinalReports(plan.reportFile);
  for (const report of reports) if (report.type === "warning") warn(report.text);
  for (const { name, ending, commands } of ended) {
    const why = ending.cause ?? ending.reason;
    if (why) warn(`${name}: ${ending.category}: ${why}`);
    for (const warning of commandWarnings(commands)) warn(`${name}: ${warning}`);
  }

  log.unwritten.push(...unwrittenEvidence(reports));
  const { isReportingBroken } = plan;
  if (isReportingBroken) {
    warn(
      "the state directory could not be written, so pins were refused from then on, and the evidence of a run that was under way may be missing",
    );
  }
  const endedIds = new Set(ended.map(({ ending }) => ending.runId));
  for (const { name: pinName, runId } of isReportingBroken ? [] : started) {
    const text = pins.find(({ name }) => name === pinName)?.text ?? "";
    if (!endedIds.has(runId)) log.record({ runId, pinName, text, attestation: null });
  }
  const unrecorded = log.finish();
  if (unrecorded) warn(unrecorded.message);
  return (
    !unrecorded &&
    !isReportingBroken &&
    ended.every(({ commands }) => commands.unfinished.every((each) => each.isDeliberate))
  );
}
