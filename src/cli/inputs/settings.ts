import { Option } from "commander";
import { checkGivenSettings, resolveSettings, type Settings } from "../../config/settings.js";
import { SETTINGS, tableOf } from "../../config/table.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { UsageError } from "../exit.js";

/** The settings file, if any, with the flags laid over it. `wantsRaw` is a default under both. */
export async function settingsFrom(flags: SettingsFlags, wantsRaw = false): Promise<Settings> {
  const given =
    flags.config === undefined
      ? checkGivenSettings({})
      : (await import("./settings-file.js")).readSettingsFile(flags.config);
  if (wantsRaw) given.referenceOnly ??= false;
  for (const setting of SETTINGS) {
    const value: unknown = Reflect.get(flags, new Option(setting.flag).attributeName());
    if (value !== undefined) tableOf(given, setting)[setting.name] = value;
  }
  const settings = resolveSettings(given);
  // Checked first, or a scheduler's retry would empty the records of the run that has the journal.
  if (flags.journal !== undefined) await (await journalsOf(settings)).requireNew(flags.journal);
  return settings;
}

export async function journalsOf(settings: Settings) {
  return (await import("../../journal/stores/choice.js")).journalStoreOf(settings);
}

export function requireRoot({ root }: Settings): string {
  if (root === undefined) throw new UsageError("--root DIR is required");
  return root;
}

/** What `pin` and `verify` take. */
export function sourceOptions(settings: Settings) {
  return { root: requireRoot(settings), policy: settings.policy, limits: settings.limits };
}
