// What a build changed: in its own program, and for other programs that list the same files.
import { type Dirent, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { canonicalJson } from "../plumbing/digest.js";
import type { PinnedFile } from "../seal/pinned-file.js";
import type { Program } from "../seal/program.js";
import { filesOf, MAX_REFERENCE_BYTES, referenceIn } from "../seal/reference.js";

export function describeChanges(old: Program | undefined, next: Program): string[] {
  const digestsOf = (files: PinnedFile[] = []) =>
    new Map(files.map(({ path, sha256 }) => [path, sha256]));
  const [before, after] = [digestsOf(old?.files), digestsOf(next.files)];
  const lines = [...new Set([...after.keys(), ...before.keys()])].flatMap((path) => {
    if (before.get(path) === after.get(path)) return [];
    if (!after.has(path)) return `removed ${path}`;
    return `${before.has(path) ? "changed" : "added"} ${path}`;
  });
  const fieldsOf = (program?: Program): Record<string, unknown> => ({
    entry: program?.files[0]?.path,
    name: program?.name,
    globals: program?.globals,
    input: program?.input,
    grants: program?.grants,
  });
  const was = fieldsOf(old);
  for (const [field, value] of Object.entries(fieldsOf(next))) {
    if (canonicalJson(value) === canonicalJson(was[field])) continue;
    const earlier = was[field] === undefined ? "" : ` (was ${JSON.stringify(was[field])})`;
    lines.push(`set ${field} to ${JSON.stringify(value)}${earlier}`);
  }
  return lines;
}

/** The references beneath the root, or directly in `folder`, that list other content for one of `files`. */
export function findStaleReferences(root: string, folder: string, files: PinnedFile[]) {
  const digests = new Map(files.map(({ path, sha256 }) => [path, sha256]));
  const candidates = new Set([
    ...referenceFilesIn(realpathSync.native(root), true),
    ...referenceFilesIn(realpathSync.native(folder), false),
  ]);
  return [...candidates].flatMap((file) => {
    const reference = referenceIn(readIfPossible(file));
    const listed = reference ? filesOf(reference) : [];
    const stale = listed.find(({ path, sha256 }) => (digests.get(path) ?? sha256) !== sha256);
    return stale ? { file, path: stale.path } : [];
  });
}

/** A rewritten file has a warning of its own, so this search may pass over what it cannot read. */
function referenceFilesIn(folder: string, isDeep: boolean): string[] {
  let entries: Dirent[];
  try {
    entries = readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
  return entries.flatMap((entry) => {
    if (entry.name === "node_modules" || entry.name.startsWith(".")) return [];
    if (entry.isDirectory() && isDeep) return referenceFilesIn(join(folder, entry.name), true);
    return entry.isFile() && /\.(json|ref)$/.test(entry.name) ? join(folder, entry.name) : [];
  });
}

function readIfPossible(file: string): string {
  try {
    return statSync(file).size > MAX_REFERENCE_BYTES ? "" : readFileSync(file, "utf8");
  } catch {
    return "";
  }
}
