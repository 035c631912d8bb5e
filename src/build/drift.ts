// People read the TypeScript, and a program lists the JavaScript that was generated from it.
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import type { Program } from "../seal/program.js";

/** A sentence for each listed file that is not what the TypeScript beside it gives. */
export async function findDrift(
  { files }: Program,
  root: string,
  maxBytes: number,
): Promise<string[]> {
  const pairs = files.flatMap((file) =>
    [".ts", ".mts"]
      .map((extension) => ({ ...file, source: file.path.replace(/\.mjs$/, extension) }))
      .filter(({ path, source }) => source !== path && existsSync(join(root, source))),
  );
  if (pairs.length === 0) return [];
  const { readSources } = await import("./sources.js");
  const digests = new Map<string, string>();
  const sentences: string[] = [];
  for (const { path, source, sha256: listed } of pairs) {
    try {
      const read = digests.has(source)
        ? []
        : readSources(realpathSync.native(root), source, maxBytes).files;
      for (const file of read) digests.set(file.source, sha256(file.text));
    } catch (error) {
      return [...sentences, `cannot compare ${path} with ${source}: ${messageOf(error)}`];
    }
    if (digests.get(source) === listed) continue;
    sentences.push(`${path} is what runs, and it differs from ${source}. Build the program again.`);
  }
  return sentences;
}
