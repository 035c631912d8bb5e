// What is left to do for the pins of a launch once Codex has gone, and its host with it.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../contract/errors.js";
import type { EvidenceLog } from "../evidence/evidence-log.js";
import { commandWarnings } from "./command-warnings.js";
import { readJournal, unwrittenEvidence } from "./host/journal.js";
import type { PlanDirectory, PlannedProgram } from "./host/plan.js";

/** A host that outlives Codex cancels its cells and records them. It is given this long to do so. */
const HOST_EXIT_MS = 2000;
const POLL_MS = 50;

async function readFinalJournal(path: string) {
  for (const deadline = performance.now() + HOST_EXIT_MS; ; await sleep(POLL_MS)) {
    const entries = readJournal(path);
    const started = entries.filter((entry) => entry.type === "started");
    const ended = entries.filter((entry) => entry.type === "ended");
    const isFinal = started.length === ended.length || performance.now() > deadline;
    if (isFinal) return { started, ended, unwritten: unwrittenEvidence(entries) };
  }
}

/** Resolves to false if evidence is missing, or if a program overlooked a command that was running. */
export async function settleLaunch(
  plan: PlanDirectory,
  pins: PlannedProgram[],
  log: EvidenceLog,
  codexVersion: string,
  warn: (message: string) => void,
): Promise<boolean> {
  const { started, ended, unwritten } = await readFinalJournal(plan.journal);
  for (const { name, commands } of ended) {
    for (const warning of commandWarnings(commands)) warn(`${name}: ${warning}`);
  }

  log.unwritten.push(...unwritten);
  const { isJournalBroken } = plan;
  if (isJournalBroken) {
    warn(
      "the state directory could not be written, so pins were refused from then on, and the evidence of a run that was under way may be missing",
    );
  }
  for (const { name: pinName, text: program } of isJournalBroken ? [] : pins) {
    const countIn = (list: { name: string }[]) =>
      list.filter(({ name }) => name === pinName).length;
    for (let cutOff = countIn(started) - countIn(ended); cutOff > 0; cutOff--) {
      log.record({ pinName, program, codexVersion, attestation: null });
    }
  }
  try {
    log.finish();
  } catch (error) {
    warn(messageOf(error));
    return false;
  }
  return (
    !isJournalBroken &&
    ended.every(({ commands }) => commands.unfinished.every((each) => each.isDeliberate))
  );
}
