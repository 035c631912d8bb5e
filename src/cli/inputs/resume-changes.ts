import { checkCellLimits } from "../../config/settings.js";
import { CellLimitsSchema } from "../../contract/limits.js";
import type { ResumeChanges } from "../../journal/resume-request.js";
import { parseReference } from "../../seal/reference.js";
import type { ResumeFlags } from "../definitions/resume-flags.js";
import { readReferenceText } from "./files.js";

/** A limit counts as raised only by its flag, since a settings file is there for every run. */
export async function changesFrom(flags: ResumeFlags): Promise<ResumeChanges> {
  const limits = Object.entries(flags).filter(([name]) => name in CellLimitsSchema.entries);
  const program = flags.program === undefined ? undefined : await readReferenceText(flags.program);
  if (program !== undefined) parseReference(program);
  return { retry: flags.retry, program, limits: checkCellLimits(Object.fromEntries(limits)) };
}
