import { readFileSync } from "node:fs";
import { MAX_CHECKED_BYTES, whyItCannotRun } from "../../build/lone-file.js";
import { requireOwnKind } from "../../contract/output-file.js";
import { pin } from "../../pin/pin.js";
import { replaceFile } from "../../plumbing/replace-file.js";
import { referenceIn, SOURCE_VERSION } from "../../seal/reference.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, warn } from "../exit.js";
import { checkOutFile } from "../inputs/files.js";
import { settingsFrom, sourceOptions } from "../inputs/settings.js";

const SOURCE_REFERENCE = {
  name: "a source reference",
  isOwn: (text: string) => referenceIn(text)?.version === SOURCE_VERSION,
};

export default async function (
  file: string,
  flags: SettingsFlags & { sha256?: string; portable?: boolean; out?: string },
): Promise<number> {
  const settings = await settingsFrom(flags);
  const { sha256, portable, out } = flags;
  if (out !== undefined) {
    await checkOutFile(out);
    requireOwnKind(out, SOURCE_REFERENCE);
  }
  const reference = await pin(file, { ...sourceOptions(settings), sha256, portable });
  const warning =
    reference.byteCount > MAX_CHECKED_BYTES
      ? `${reference.path} is past ${MAX_CHECKED_BYTES} bytes, so its syntax and imports were not checked`
      : whyItCannotRun(reference.path, readFileSync(file, "utf8"));
  const text = JSON.stringify(reference, null, 2);
  if (out === undefined) console.log(text);
  else await replaceFile(out, `${text}\n`);
  if (warning) warn(`warning: ${warning}`);
  return Exit.completed;
}
