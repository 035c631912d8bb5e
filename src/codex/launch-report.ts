// What is left to do for the pins of a launch once Codex has gone, and its host with it.
import { messageOf } from "../contract/errors.js";
import type { EvidenceLog } from "../evidence/evidence-log.js";
import { commandWarnings } from "./command-warnings.js";
import { readJournal, unwrittenEvidence } from "./host/journal.js";
import type { PlannedProgram } from "./host/plan.js";

/** Returns false if evidence is missing, or if a program overlooked a command that was running. */
export function settleLaunch(
  journalPath: string,
  pins: PlannedProgram[],
  log: EvidenceLog,
  codexVersion: string,
  warn: (message: string) => void,
): boolean {
  const entries = readJournal(journalPath);
  const started = entries.filter((entry) => entry.type === "started");
  const ended = entries.filter((entry) => entry.type === "ended");
  for (const { name, commands } of ended) {
    for (const warning of commandWarnings(commands)) warn(`${name}: ${warning}`);
  }

  log.unwritten.push(...unwrittenEvidence(entries));
  for (const { name: pinName, text: program } of pins) {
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
  return ended.every(({ commands }) => commands.unfinished.every((each) => each.isDeliberate));
}
