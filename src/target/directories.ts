// Listing and walking directories. A walk costs one round trip for each level.
import { posix } from "node:path";
import { messageOf } from "../contract/errors.js";
import { DENIED } from "./errors.js";
import { type Access, type Files, MUST_EXIST, select } from "./files.js";
import { fail } from "./script.js";
import type { Target } from "./target.js";

/** Directories that are listed at once, and so how far a walk can read past its limit. */
const BATCH_SIZE = 64;

export interface Entry {
  name: string;
  /** Of what a link leads to. A dangling link is not listed. */
  kind: "directory" | "file" | "other";
  isLink: boolean;
}

export interface WalkOptions {
  maxDepth: number;
  maxDirectories: number;
  maxEntries: number;
  followDirectorySymlinks: boolean;
  pruneHiddenDirectories: boolean;
}

export interface Walk {
  entries: { path: string; kind: Entry["kind"] }[];
  errors: { path: string; message: string }[];
  truncated: boolean;
}

const LIST = `${MUST_EXIST}
  [ -d "$p" ] || ${fail("Not a directory")}
  [ -r "$p" ] && cd -P -- "$p" 2>/dev/null || ${fail(DENIED)}
  printf '%s' "$PWD"
  for name in * .[!.]* ..?*; do
    if [ -d "./$name" ]; then kind=d; elif [ -f "./$name" ]; then kind=f
    elif [ -e "./$name" ]; then kind=o; else continue; fi
    [ -L "./$name" ] && link=l || link=-
    printf '\\0%s' "$kind$link$name"
  done`;

export async function list(target: Target, access: Access) {
  const [realPath = "", ...lines] = (await target.run(select(access) + LIST))
    .toString()
    .split("\0");
  // A pattern that matches nothing stands for itself, and may be the name of another's match.
  const entries = [...new Set(lines)].map((line): Entry => {
    const kind = line[0] === "d" ? "directory" : line[0] === "f" ? "file" : "other";
    return { name: line.slice(2), kind, isLink: line[1] === "l" };
  });
  return { realPath, entries: entries.toSorted((a, b) => (a.name < b.name ? -1 : 1)) };
}

/** Breadth first, in order of name. The root is not an entry, and no directory is read twice. */
export async function walk(target: Target, files: Files, root: string, options: WalkOptions) {
  const result: Walk = { entries: [], errors: [], truncated: false };
  const { isDirectory, isSymlink } = await files.metadata({ path: root });
  if (!isDirectory || (isSymlink && !options.followDirectorySymlinks)) return result;

  const seen = new Set<string>();
  const queue = [{ path: root, depth: 0 }];
  const listOrReport = (path: string) => list(target, { path }).catch(messageOf);
  while (queue.length > 0) {
    const batch = queue
      .splice(0, BATCH_SIZE)
      .map((each) => ({ ...each, listed: listOrReport(each.path) }));
    for (const { path, depth, listed } of batch) {
      const listing = await listed;
      target.loss.throwIfAborted();
      if (typeof listing === "string") {
        result.errors.push({ path, message: listing });
        continue;
      }
      if (seen.has(listing.realPath)) continue;
      if (seen.add(listing.realPath).size > options.maxDirectories) {
        return { ...result, truncated: true };
      }
      for (const { name, kind, isLink } of listing.entries) {
        const isFollowed = kind === "directory" && options.followDirectorySymlinks;
        if (kind === "other" || (isLink && !isFollowed)) continue;
        if (result.entries.length === options.maxEntries) return { ...result, truncated: true };
        result.entries.push({ path: posix.join(path, name), kind });
        const isPruned = options.pruneHiddenDirectories && name.startsWith(".");
        if (kind === "directory" && depth < options.maxDepth && !isPruned) {
          queue.push({ path: posix.join(path, name), depth: depth + 1 });
        }
      }
    }
  }
  return result;
}
