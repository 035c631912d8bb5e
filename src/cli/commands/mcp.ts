import { findConsentFault } from "../../admission/consent.js";
import { findGrantFaults } from "../../admission/grants.js";
import { pickTools } from "../../code/offer.js";
import { checkResultChars, DEFAULT_RESULT_CHARS } from "../../code/report.js";
import type { ProgramSettings, Settings } from "../../config/settings.js";
import { flagOf } from "../../config/table.js";
import { messageOf } from "../../contract/errors.js";
import { selectTools } from "../../mcp/names.js";
import { CODE_TOOL_NAMES, codeTools } from "../../mcp/server/code-tools.js";
import { programTools } from "../../mcp/server/program-tools.js";
import { defineProgram } from "../../mcp/server/programs.js";
import { serveTools } from "../../mcp/server/tool-server.js";
import { reviewApprovals } from "../../pin/verify.js";
import type { CallableProgram } from "../../runtime/program-tool.js";
import { buildRuntime, type Supervisor } from "../../runtime/supervisor.js";
import { isProgram } from "../../seal/reference.js";
import { toolKey } from "../../tools/key.js";
import { listTools, type Tools } from "../../tools/tools.js";
import type { RunFlags } from "../definitions/flags.js";
import { Exit, reportError, UsageError, warn } from "../exit.js";
import { readReferenceText } from "../inputs/files.js";
import { requireRoot, settingsFrom } from "../inputs/settings.js";
import { openTools } from "../inputs/tools-module.js";
import { interruption } from "../running/console-run.js";
import { SERVER_WIRING, toolFilesOf } from "../running/local-runtime.js";

interface Flags extends RunFlags {
  code?: boolean;
  codeTool?: string[];
  pinTool?: string[];
  trustTool?: string[];
  maxResultChars?: number;
  structuredContent: boolean;
}

const CODE_FLAGS = ["codeTool", "pinTool", "trustTool", "maxResultChars"] as const;

/** Each file that holds a program to serve, with what the settings say of it. */
type Listed = Partial<ProgramSettings> & { name?: string; reference: string };

async function readPrograms(listed: Listed[]): Promise<CallableProgram[]> {
  const programs: CallableProgram[] = [];
  for (const entry of listed) {
    try {
      const program = await defineProgram(await readReferenceText(entry.reference), entry);
      if (programs.some(({ name }) => name === program.name)) throw new Error("its name is taken");
      programs.push(program);
    } catch (error) {
      throw new UsageError(`program "${entry.name ?? entry.reference}": ${messageOf(error)}`);
    }
  }
  return programs;
}

/** Every call of such a program would be refused, with no word of why. */
function checkGrants(programs: CallableProgram[], tools: Tools, { allowEval }: Settings): void {
  const offered = { tools: [...listTools(tools).keys()], allowEval };
  for (const { name, reference } of programs) {
    const [fault] = isProgram(reference) ? findGrantFaults(reference.grants, offered) : [];
    if (fault) throw new UsageError(`program "${name}": ${fault}`);
  }
}

/** Only a warning, since an edit of the files of keys applies with no restart. */
async function warnOfRefusals(programs: CallableProgram[], { policy }: Settings): Promise<void> {
  for (const { name, reference } of programs) {
    const { refusal, faults = [] } = (await reviewApprovals(reference, policy)) ?? {};
    const unasked = isProgram(reference) && findConsentFault(policy, reference.grants.confirm);
    const reasons = unasked || (refusal && [refusal.message, ...faults].join("; "));
    if (reasons) warn(`warning: calls of "${name}" will be refused: ${reasons}`);
  }
}

/** Beside programs, the model's code gets only the tools that are named, so that the rest stay for reviewed code. */
function toolsForCode(tools: Tools, programs: Tools, named: string[] | undefined): Tools {
  const all = Object.entries(tools).map(([name, tool]) => ({ name, tool, origin: name }));
  const chosen = selectTools(all, named ?? (Object.keys(programs).length > 0 ? [] : undefined));
  const rival = Object.keys(programs).find((name) => named?.includes(toolKey(name)));
  if (rival) throw new UsageError(`program "${rival}": --code-tool names a tool of that name`);
  return { ...programs, ...Object.fromEntries(chosen.map(({ name, tool }) => [name, tool])) };
}

function codeToolsOf(supervisor: Supervisor, tools: Tools, flags: Flags) {
  const { pinTool: pinned = [], maxResultChars = DEFAULT_RESULT_CHARS } = flags;
  const { allowTool = [], codeTool = [], trustTool = [] } = flags;
  try {
    const named = Object.keys(pickTools(tools, trustTool, "trusted"));
    const trusted = [...allowTool, ...codeTool, ...named];
    return codeTools(supervisor, tools, {
      pinned,
      trusted,
      maxResultChars: checkResultChars(maxResultChars),
    });
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

function checkCodeFlag(settings: Settings, programs: CallableProgram[]): void {
  if (settings.referenceOnly) {
    throw new UsageError("--code runs code that is not pinned, which referenceOnly forbids");
  }
  const rival = programs.find(({ name }) => CODE_TOOL_NAMES.includes(name));
  if (rival) throw new UsageError(`program "${rival.name}": --code reserves that name`);
  if (programs.length > 0) return;
  if (settings.host.evidence !== undefined) {
    throw new UsageError("--evidence records only pinned programs, and there are none to serve");
  }
  if (settings.policy.approvers !== undefined) {
    throw new UsageError("approvers apply only to programs, and there are none to serve");
  }
}

export default async function (files: string[], flags: Flags): Promise<number> {
  // `--code` outranks the default that approvers bring, since its code lacks the programs' tools.
  const settings = await settingsFrom(flags, flags.code);
  const listed: Listed[] = [
    ...Object.entries(settings.programs).map(([name, entry]) => ({ ...entry, name })),
    ...files.map((reference) => ({ reference })),
  ];
  const programs = await readPrograms(listed);
  const stray = CODE_FLAGS.find((name) => flags[name] !== undefined && !flags.code);
  if (stray) throw new UsageError(`${flagOf(stray)} needs --code`);
  if (flags.code) checkCodeFlag(settings, programs);
  else if (programs.length === 0) {
    throw new UsageError(
      "there is nothing to serve: name a program's file, give --config a file with a [programs.NAME] table, or add --code",
    );
  }
  if (flags.signingKey !== undefined && settings.host.evidence === undefined) {
    throw new UsageError("--signing-key needs --evidence, whose lines hold the receipts");
  }
  if (programs.length > 0) requireRoot(settings);
  const wiring = { ...SERVER_WIRING, toolFiles: toolFilesOf(flags) };
  await using supervisor = buildRuntime({ ...settings, referenceOnly: !flags.code }, wiring);
  const signal = interruption();
  await using opened = await openTools(flags, signal);
  const { tools, present } = opened;
  checkGrants(programs, tools, settings);
  await warnOfRefusals(programs, settings);
  const { served, forCode } = programTools(programs, supervisor, tools, flags.structuredContent);
  if (flags.code) {
    const offered = toolsForCode(tools, forCode, present(flags.codeTool));
    const named = { pinTool: present(flags.pinTool), trustTool: present(flags.trustTool) };
    served.push(...codeToolsOf(supervisor, offered, { ...flags, ...named }));
  }
  await serveTools(served, { supervisor, warn: (error) => warn(error.message), signal });
  const unrecorded = supervisor.evidence?.finish();
  return unrecorded ? reportError(unrecorded) : Exit.completed;
}
