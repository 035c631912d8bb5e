// What `replay --draft` runs in place of the recorded program.
import { join } from "node:path";
import type { Settings } from "../../config/settings.js";
import type { LineOf } from "../../journal/lines.js";
import { pin } from "../../pin/pin.js";
import type { Program } from "../../seal/program.js";
import { isProgram, parseReference, referenceIn } from "../../seal/reference.js";
import { UsageError } from "../exit.js";
import { readReferenceText, readSource } from "./files.js";
import { sourceOptions } from "./settings.js";

type Draft = Pick<LineOf<"start">, "kind" | "program">;

export async function readDraft(
  path: string,
  start: LineOf<"start">,
  settings: Settings,
): Promise<Draft> {
  if (/\.(json|ref)$/.test(path)) {
    const program = await readReferenceText(path);
    parseReference(program);
    return { kind: "reference", program };
  }
  if (start.kind !== "code" && /\.[cm]?ts$/.test(path)) {
    throw new UsageError(
      `${path} is TypeScript: build it, and give the program's file as the draft`,
    );
  }
  const recorded = start.kind === "reference" ? referenceIn(start.program) : undefined;
  if (isProgram(recorded) && recorded.files.length > 1) {
    return {
      kind: "reference",
      program: JSON.stringify(await withDraft(recorded, path, settings)),
    };
  }
  const program = await readSource(path, settings.limits.sourceBytes);
  return { kind: start.kind === "code" ? "code" : "raw", program };
}

/** The program with its files as they are now. A draft that is none of them becomes the entry. */
async function withDraft(
  program: Program,
  draftPath: string,
  settings: Settings,
): Promise<Program> {
  const options = sourceOptions(settings);
  const draft = await pin(draftPath, options);
  const paths = program.files.map(({ path }) => path);
  if (!paths.includes(draft.path)) paths[0] = draft.path;
  const files = [];
  for (const path of paths) {
    const { byteCount, sha256 } = await pin(join(options.root, path), options);
    files.push({ path, byteCount, sha256 });
  }
  return { ...program, files };
}
