import { realpathSync } from "node:fs";
import { join } from "node:path";
import { makeProgram } from "../../build/build.js";
import { describeChanges } from "../../build/changes.js";
import { messageOf } from "../../contract/errors.js";
import { SourceRoot } from "../../pin/source-root.js";
import { programDigest } from "../../seal/program.js";
import { isProgram, parseReference } from "../../seal/reference.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, say, UsageError, warn } from "../exit.js";
import { readReferenceFile } from "../inputs/files.js";
import { requireRoot, settingsFrom } from "../inputs/settings.js";

/** Throws unless a new build would give this very program, and the files that are there. */
async function check(path: string, root: SourceRoot): Promise<void> {
  const old = parseReference(await readReferenceFile(path));
  if (!isProgram(old)) throw new UsageError(`${path} is a source reference, which is not built`);
  const folder = realpathSync.native(root.settings.root);
  const entry = join(folder, old.files[0]?.path ?? "");
  const { program } = await makeProgram({ entry, old }, folder, root.settings.limits.sourceBytes);
  if (programDigest(program) !== programDigest(old)) {
    throw new Error(
      ["building again would change it", ...describeChanges(old, program)].join("\n"),
    );
  }
  for (const fault of root.faultsOf(old)) throw fault;
}

export async function checkBuilds(paths: string[], flags: SettingsFlags): Promise<number> {
  const settings = await settingsFrom(flags);
  requireRoot(settings);
  using root = new SourceRoot(settings);
  let status: number = Exit.completed;
  for (const path of paths) {
    try {
      await check(path, root);
      say(`${path} is up to date`);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      warn(`${path}: ${messageOf(error)}`);
      status = Exit.refused;
    }
  }
  return status;
}
