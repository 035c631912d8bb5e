import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse } from "smol-toml";
import { checkGivenSettings, type GivenSettings } from "../../config/settings.js";
import { SETTINGS, tableOf } from "../../config/table.js";
import { messageOf } from "../../contract/errors.js";
import { UsageError } from "../exit.js";

/** A path in the file is relative to the file. */
export function readSettingsFile(path: string): GivenSettings {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
    const settings = checkGivenSettings(parse(text));
    for (const program of Object.values(settings.programs)) {
      program.reference = resolve(dirname(path), program.reference);
    }
    for (const setting of SETTINGS.filter(({ flag }) => /<(file|dir)>$/.test(flag))) {
      const table = tableOf(settings, setting);
      const value = table[setting.name];
      if (typeof value === "string") table[setting.name] = resolve(dirname(path), value);
    }
    return settings;
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error)}`);
  }
}
