import type { CodexChoices } from "../../../codex/run.js";
import type { RunFlags } from "../../definitions/flags.js";
import { readSource, readStore } from "../../inputs/files.js";
import { settingsFrom } from "../../inputs/settings.js";
import { draftCodexRun } from "../../running/attested-codex-run.js";

export default async function (file: string, flags: RunFlags & CodexChoices): Promise<number> {
  const settings = await settingsFrom(flags);
  const source = await readSource(file, settings.limits.sourceBytes);
  const store = await readStore(flags, file, settings.limits.storeBytes);
  return draftCodexRun(source, flags, { settings, store });
}
