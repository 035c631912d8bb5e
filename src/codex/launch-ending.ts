// What is left to do for the pins of a launch once Codex has gone, and its host with it.
import { setTimeout as sleep } from "node:timers/promises";
import type { EvidenceLog } from "../evidence/evidence-log.js";
import { commandWarnings } from "./command-warnings.js";
import type { PlanDirectory, PlannedProgram } from "./host/plan.js";
import { readReports, unwrittenEvidence } from "./host/reports.js";

/** A host that outlives Codex cancels its cells and records them. It is given this long to do so. */
const HOST_EXIT_MS = 2000;
const POLL_MS = 50;

async function readFinalReports(path: string) {
  for (const deadline = performance.now() + HOST_EXIT_MS; ; await sleep(POLL_MS)) {
    const reports = readReports(path);
    const started = reports.filter((report) => report.type === "started");
    const ended = reports.filter((report) => report.type === "ended");
    const isFinal = started.length === ended.length || performance.now() > deadline;
    if (isFinal) return { started, ended, unwritten: unwrittenEvidence(reports) };
  }
}

/** Resolves to false if evidence is missing, or if a program overlooked a command that was running. */
export async function finishLaunch(
  plan: PlanDirectory,
  pins: PlannedProgram[],
  log: EvidenceLog,
  codexVersion: string,
  warn: (message: string) => void,
): Promise<boolean> {
  const { started, ended, unwritten } = await readFinalReports(plan.reportFile);
  for (const { name, commands } of ended) {
    for (const warning of commandWarnings(commands)) warn(`${name}: ${warning}`);
  }

  log.unwritten.push(...unwritten);
  const { isReportingBroken } = plan;
  if (isReportingBroken) {
    warn(
      "the state directory could not be written, so pins were refused from then on, and the evidence of a run that was under way may be missing",
    );
  }
  for (const { name: pinName, text: program } of isReportingBroken ? [] : pins) {
    const countIn = (list: { name: string }[]) =>
      list.filter(({ name }) => name === pinName).length;
    for (let cutOff = countIn(started) - countIn(ended); cutOff > 0; cutOff--) {
      log.record({ pinName, program, codexVersion, attestation: null });
    }
  }
  const unrecorded = log.finish();
  if (unrecorded) warn(unrecorded.message);
  return (
    !unrecorded &&
    !isReportingBroken &&
    ended.every(({ commands }) => commands.unfinished.every((each) => each.isDeliberate))
  );
}
