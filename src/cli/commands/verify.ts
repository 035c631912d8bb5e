import { verify } from "../../pin/pin.js";
import { filesOf } from "../../seal/reference.js";
import { Exit } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { readReferenceText } from "../input.js";
import { settingsFrom, sourceOptions } from "../settings.js";

export default async function (referencePath: string, flags: SettingsFlags): Promise<number> {
  const options = sourceOptions(await settingsFrom(flags));
  const reference = await verify(await readReferenceText(referencePath), options);
  for (const { path, byteCount, sha256 } of filesOf(reference)) {
    console.log(`${path} is authentic: ${byteCount} bytes, sha256 ${sha256}`);
  }
  return Exit.completed;
}
