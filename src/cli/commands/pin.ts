import { pin } from "../../pin/pin.js";
import { Exit } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { settingsFrom, sourceOptions } from "../settings.js";

export default async function (
  file: string,
  flags: SettingsFlags & { sha256?: string; portable?: boolean },
): Promise<number> {
  const settings = await settingsFrom(flags);
  const { sha256, portable } = flags;
  const reference = await pin(file, { ...sourceOptions(settings), sha256, portable });
  console.log(JSON.stringify(reference, null, 2));
  return Exit.completed;
}
