// Replays a journal in a runtime of its own, which has the settings that the run had.
import type { CodeResult } from "../code/result.js";
import { forCheck, type Settings } from "../config/settings.js";
import { narrowLimits } from "../contract/limits.js";
import type { JournalReader, Summary } from "../journal/reader.js";
import { ReplayedJournal } from "../journal/replay.js";
import { isProgram, referenceIn } from "../seal/reference.js";
import { UserSession, type RunOptions, type RunResult } from "../session/session.js";
import { toolKey } from "../tools/key.js";
import { buildRuntime } from "./supervisor.js";

export interface ReplayOptions extends Pick<RunOptions, "signal" | "onOutput" | "onNotification"> {
  /** Only its root, its policy on files and a draft's time limits apply. A replay has no effect, so it needs no approval. */
  settings: Settings;
  /** An edited program, to run in place of the recorded one. */
  draft?: Pick<Summary["start"], "kind" | "program"> | undefined;
}

export async function replayJournal(
  reader: JournalReader,
  summary: Summary,
  { settings, draft, onOutput, ...options }: ReplayOptions,
): Promise<{ result: RunResult | CodeResult; replay: ReplayedJournal }> {
  const { allowEval, globals } = summary.start;
  // The record says where its own run was stopped. A draft could go on for ever.
  const { timeoutMs, cpuMs } = draft ? settings.limits : {};
  const limits = narrowLimits(summary.start.limits, { timeoutMs, cpuMs });
  const { kind, program } = draft ?? summary.start;
  await using supervisor = buildRuntime(forCheck(settings, { limits, allowEval, globals }));

  const reference = kind === "reference" ? referenceIn(program) : undefined;
  const grants = isProgram(reference) ? reference.grants : undefined;
  const listed = [
    ...(grants?.tools ?? []).map((name) => ({ name })),
    ...(draft ? summary.start.tools : []),
  ];
  const byKey = new Map(listed.map((tool) => [toolKey(tool.name), tool]));
  const tools = Object.fromEntries(
    byKey.values().map((tool) => [tool.name, { ...tool, run() {} }]),
  );
  const replay = new ReplayedJournal(reader, summary, draft !== undefined);
  const setup = { sandbox: grants?.sandbox, journal: replay };
  const session = new UserSession(
    supervisor.openSession(kind === "code" ? "raw" : kind, setup),
    tools,
  );
  const result = await (kind === "code"
    ? session.runCode(program, options)
    : session.run(program, { ...options, ...(onOutput && { onOutput }) }));
  return { result, replay };
}
