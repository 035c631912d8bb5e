// People read the TypeScript, and a program lists the JavaScript that was generated from it.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf, SealrunError } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import type { Program } from "../seal/program.js";
import { originOf } from "./generated.js";
import { readSources } from "./sources.js";

const refusal = (message: string) => new SealrunError("digest_mismatch", message);

/** Each listed file, with each TypeScript file that a reader would take for its source. */
const pairsOf = ({ files }: Program) =>
  files.flatMap((file) =>
    [".ts", ".mts"]
      .map((extension) => ({ ...file, source: file.path.replace(/(\.[^./]*)?$/, extension) }))
      .filter(({ path, source }) => source !== path),
  );

/** Refuses each listed file that is not what the TypeScript beside it gives. */
export function* driftFaults(
  program: Program,
  root: string,
  maxBytes: number,
): Generator<SealrunError> {
  const digests = new Map<string, string>();
  for (const { path, source, sha256: listed } of pairsOf(program)) {
    if (!existsSync(join(root, source))) continue;
    try {
      if (!digests.has(source)) {
        const { files } = readSources(realpathSync.native(root), source, maxBytes);
        for (const file of files) digests.set(file.source, sha256(file.text));
      }
    } catch (error) {
      return yield refusal(`cannot compare ${path} with ${source}: ${messageOf(error)}`);
    }
    if (digests.get(source) === listed) continue;
    yield refusal(`${path} is what runs, and it differs from ${source}. Build the program again.`);
  }
}

/** A host may have the built files alone, but a reviewer must not sign them without a comparison. */
export function requireTypeScript(program: Program, root: string): void {
  for (const { path, source } of pairsOf(program)) {
    if (existsSync(join(root, source))) continue;
    if (originOf(readFileSync(join(root, path), "utf8")) !== encodeURI(basename(source))) continue;
    throw refusal(`${path} was generated from ${source}, which must be beside it to be compared`);
  }
}
