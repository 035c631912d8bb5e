import { readFileSync, statSync } from "node:fs";
import { MAX_CHECKED_BYTES, whyItCannotRun } from "../../build/lone-file.js";
import { pin } from "../../pin/pin.js";
import { replaceFile } from "../../plumbing/replace-file.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import { Exit, UsageError, warn } from "../exit.js";
import type { SettingsFlags } from "../flags.js";
import { readReferenceText } from "../input.js";
import { checkOutFile } from "../out-file.js";
import { settingsFrom, sourceOptions } from "../settings.js";

export default async function (
  file: string,
  flags: SettingsFlags & { sha256?: string; portable?: boolean; out?: string },
): Promise<number> {
  const settings = await settingsFrom(flags);
  const { sha256, portable, out } = flags;
  if (out !== undefined) await checkOutFile(out);
  const reference = await pin(file, { ...sourceOptions(settings), sha256, portable });
  const warning =
    reference.byteCount > MAX_CHECKED_BYTES
      ? `${reference.path} is past ${MAX_CHECKED_BYTES} bytes, so its syntax and imports were not checked`
      : whyItCannotRun(reference.path, readFileSync(file, "utf8"));
  const text = JSON.stringify(reference, null, 2);
  if (out === undefined) console.log(text);
  else {
    await checkReplaceable(out, file);
    await replaceFile(out, `${text}\n`);
  }
  if (warning) warn(`warning: ${warning}`);
  return Exit.completed;
}

/** Only an empty file or an earlier source reference is replaced. */
async function checkReplaceable(out: string, pinned: string): Promise<void> {
  const old = statSync(out, { throwIfNoEntry: false, bigint: true });
  if (!old?.size) return;
  const refusal = (cause: string) => new UsageError(`${out} was left alone, because ${cause}`);
  const { dev, ino } = statSync(pinned, { bigint: true });
  if (old.dev === dev && old.ino === ino) throw refusal("it is the file being pinned");
  const reference = referenceIn(await readReferenceText(out).catch(() => ""));
  if (!reference) throw refusal("it holds something other than a reference");
  if (isProgram(reference)) throw refusal('it is a program, which "sealrun build" updates');
}
