import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { servePrograms } from "../../mcp/program-server.js";
import { defineProgram, type Program } from "../../mcp/programs.js";
import { createRuntime } from "../../runtime/runtime.js";
import { interruption } from "../console-run.js";
import { openEvidenceLog } from "../evidence-file.js";
import { Exit, UsageError, warn } from "../exit.js";
import type { RunFlags } from "../flags.js";
import { readReferenceText } from "../input.js";
import { runtimeOptions, settingsFrom } from "../settings.js";
import { openTools } from "../tools-module.js";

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
  const options = runtimeOptions(settings);
  const references = Object.values(settings.programs).map(({ reference }) => reference);
  const record = openEvidenceLog(flags.evidence, [flags.config, flags.mcp, ...references]);
  const signal = interruption();
  await using opened = await openTools(flags, signal);
  await using runtime = createRuntime({ ...options, tools: opened.tools });
  await servePrograms(programs, { runtime, record, warn: (error) => warn(error.message), signal });
  return Exit.completed;
}
