import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse } from "smol-toml";
import { checkGivenSettings, type GivenSettings, HOST_FILES } from "../config/settings.js";
import { messageOf } from "../contract/errors.js";
import { UsageError } from "./exit.js";

/** A path in the file is relative to the file. */
export function readSettingsFile(path: string): GivenSettings {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
    const settings = checkGivenSettings(parse(text));
    const beside = (other?: string) => other && resolve(dirname(path), other);
    for (const program of Object.values(settings.programs)) {
      program.reference = resolve(dirname(path), program.reference);
    }
    for (const name of [...HOST_FILES, "journalDir"] as const) {
      settings.host[name] = beside(settings.host[name]);
    }
    for (const name of ["approvers", "revoked"] as const) {
      settings.policy[name] = beside(settings.policy[name]);
    }
    return { ...settings, root: beside(settings.root), signingKey: beside(settings.signingKey) };
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error)}`);
  }
}
