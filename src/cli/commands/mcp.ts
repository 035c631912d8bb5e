import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { CODE_TOOL_NAMES, codeTools } from "../../mcp/code-tools.js";
import { programTools } from "../../mcp/program-tools.js";
import { defineProgram, type Program } from "../../mcp/programs.js";
import { serveTools } from "../../mcp/tool-server.js";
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
  code?: boolean;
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
  return programs;
}

function checkCodeFlag(flags: Flags, settings: Settings, programs: Program[]): void {
  if (settings.referenceOnly) {
    throw new UsageError("--code runs code that is not pinned, which referenceOnly forbids");
  }
  const rival = programs.find(({ name }) => CODE_TOOL_NAMES.includes(name));
  if (rival) throw new UsageError(`program "${rival.name}": --code reserves that name`);
  if (flags.evidence !== undefined && programs.length === 0) {
    throw new UsageError("--evidence records only pinned programs, and there are none to serve");
  }
}

export default async function (flags: Flags): Promise<number> {
  const settings = await settingsFrom(flags);
  const programs = await readPrograms(settings);
  if (flags.code) checkCodeFlag(flags, settings, programs);
  else if (programs.length === 0) {
    throw new UsageError(
      "there is nothing to serve: --config must name a file with a [programs.NAME] table, or add --code",
    );
  }
  if (programs.length > 0) requireRoot(settings);
  const references = Object.values(settings.programs).map(({ reference }) => reference);
  const evidence = openEvidence(flags.evidence, "a", [
    flags.config,
    flags.tools,
    flags.mcp,
    ...references,
  ]);
  const signal = interruption();
  await using opened = await openTools(flags, signal);
  await using supervisor = new Supervisor({ ...settings, referenceOnly: !flags.code });
  const report = (error: Error): void => warn(error.message);
  warnOfFailedWorkers(supervisor);
  keepEvidence(supervisor, evidence);
  if (evidence) evidence.onFailure = report;
  const { tools } = opened;
  const served = [
    ...programTools(programs, { supervisor, tools, evidence }),
    ...(flags.code ? codeTools(supervisor, tools) : []),
  ];
  await serveTools(served, { supervisor, warn: report, signal });
  evidence?.finish();
  return Exit.completed;
}
