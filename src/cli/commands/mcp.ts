import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { servePrograms } from "../../mcp/program-server.js";
import { defineProgram, type Program } from "../../mcp/programs.js";
import { Supervisor } from "../../runtime/supervisor.js";
import { interruption } from "../console-run.js";
import { keepEvidence, openEvidence } from "../evidence-file.js";
import { Exit, UsageError, warn } from "../exit.js";
import type { RunFlags } from "../flags.js";
import { readReferenceText } from "../input.js";
import { requireRoot, settingsFrom } from "../settings.js";
import { openTools } from "../tools-module.js";
import { warnOfFailedWorkers } from "../worker-warnings.js";

interface Flags extends RunFlags {
  evidence?: string;
}

async function readPrograms(settings: Settings): Promise<Program[]> {
  const programs = [];
  for (const [name, program] of Object.entries(settings.programs)) {
    try {
      programs.push(defineProgram(name, program, await readReferenceText(program.reference)));
    } catch (error) {
      throw new UsageError(`program "${name}": ${messageOf(error)}`);
    }
  }
  if (programs.length > 0) return programs;
  throw new UsageError(
    "there is nothing to serve: --config must name a file with a [programs.NAME] table",
  );
}

export default async function (flags: Flags): Promise<number> {
  const settings = await settingsFrom(flags);
  const programs = await readPrograms(settings);
  requireRoot(settings);
  const references = Object.values(settings.programs).map(({ reference }) => reference);
  const evidence = openEvidence(flags.evidence, "a", [
    flags.config,
    flags.tools,
    flags.mcp,
    ...references,
  ]);
  const signal = interruption();
  await using opened = await openTools(flags, signal);
  await using supervisor = new Supervisor({ ...settings, referenceOnly: true });
  const report = (error: Error): void => warn(error.message);
  warnOfFailedWorkers(supervisor);
  keepEvidence(supervisor, evidence);
  if (evidence) evidence.onFailure = report;
  await servePrograms(programs, {
    supervisor,
    tools: opened.tools,
    evidence,
    warn: report,
    signal,
  });
  evidence?.finish();
  return Exit.completed;
}
