import type { CodeResult } from "../../code/result.js";
import { isRefusal } from "../../contract/categories.js";
import type { Difference } from "../../journal/playback.js";
import { mayShowInputs, visibleLine } from "../../plumbing/terminal.js";
import { replayJournal } from "../../runtime/replay.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import type { RunResult } from "../../session/session.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, statusOfCategory, warn } from "../exit.js";
import { readDraft } from "../inputs/draft.js";
import { journalsOf, requireRoot, settingsFrom } from "../inputs/settings.js";
import { consoleRunOptions, printCode, printRaw } from "../running/console-run.js";

interface Flags extends SettingsFlags {
  draft?: string;
  json?: boolean;
  full?: boolean;
}

const INSTEAD = {
  waits: "it waits, with nothing left to wake it",
  ends: "it ends",
  "keeps other time": "it reads the clock or uses a timer where the record did not",
};

function warnOfDifference({ recorded, actual }: Difference, isFull: boolean): void {
  const callText = ({ id, tool, inputJson = "" }: Exclude<typeof actual, string>) =>
    visibleLine(`call ${id}: ${tool}${isFull ? `(${inputJson})` : ""}`);
  const advice = isFull ? "" : "\n  Add --full to see their inputs.";
  warn(`the replay differs from the record
  recorded: ${recorded ? callText(recorded) : "no further call"}
  replayed: ${typeof actual === "string" ? INSTEAD[actual] : callText(actual)}${advice}`);
}

function print(result: RunResult | CodeResult, fileName?: string, isJson?: boolean): void {
  if ("logs" in result) return void printCode(result);
  // One file always runs under Codex's name for it.
  const frame = /(?<=^ {4}at .*)exec_main\.mjs(?=:\d)/gm;
  const error = result.error?.replaceAll(frame, (name) => fileName ?? name);
  printRaw({ ...result, ...(error !== undefined && { error }) }, isJson);
}

export default async function (path: string, flags: Flags): Promise<number> {
  const settings = await settingsFrom(flags);
  using reader = await (await journalsOf(settings)).read(path);
  const summary = reader.summarize();
  const { start, end } = summary;
  const draft =
    flags.draft === undefined ? undefined : await readDraft(flags.draft, start, settings);
  const { kind, program } = draft ?? start;
  if (kind === "reference") requireRoot(settings);
  const options = { settings, draft, ...consoleRunOptions(flags.json) };
  const { result, replay } = await replayJournal(reader, summary, options);
  const { category } = result;
  const { difference, hasReachedEnd } = replay;

  const reference = kind === "reference" ? referenceIn(program) : undefined;
  const fileName = isProgram(reference) ? undefined : (reference?.path ?? flags.draft);
  const wasStopped = category === "cancelled" && (hasReachedEnd || difference !== undefined);
  if (!wasStopped || flags.json || kind === "code") print(result, fileName, flags.json);

  if (isRefusal(category)) {
    warn('"sealrun verify" explains that. To replay a file that has changed, give it as --draft');
    return Exit.refused;
  }
  if (difference) warnOfDifference(difference, flags.full ?? mayShowInputs());
  if (draft) return difference ? Exit.failed : statusOfCategory(category);
  if (difference) return Exit.failed;
  if (hasReachedEnd) {
    const why = end?.limit ? ` (its limit ${end.limit})` : "";
    warn(
      `the record stops here: the run ${end ? `ended as ${end.category}${why}` : "has no ending"}`,
    );
  } else if (end && category !== end.category) {
    warn(`the replay ended as ${category}, but the run ended as ${end.category}`);
    return Exit.failed;
  }
  if (replay.hasSameOutput) return end ? statusOfCategory(end.category) : Exit.unknown;
  warn("the replay's output is not that of the run");
  return Exit.failed;
}
