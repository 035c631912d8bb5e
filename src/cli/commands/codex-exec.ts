import type { CodexChoices } from "../../codex/run.js";
import { draftCodexRun } from "../attested-codex-run.js";
import type { RunFlags } from "../flags.js";
import { readSource, readStore } from "../input.js";
import { settingsFrom } from "../settings.js";

export default async function (file: string, flags: RunFlags & CodexChoices): Promise<number> {
  const settings = await settingsFrom(flags);
  const source = await readSource(file, settings.limits.sourceBytes);
  const store = await readStore(flags, file, settings.limits.storeBytes);
  return draftCodexRun(source, flags, { settings, store });
}
