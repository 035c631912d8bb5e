// The directories that Codex's sandbox may let a command write.
import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { SealrunError } from "../contract/errors.js";
import { isWithin } from "../plumbing/paths.js";
import { isTable, type Table } from "./toml.js";

/** The real path, as far as it exists. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  return existsSync(absolute)
    ? realpathSync(absolute)
    : join(realPath(dirname(absolute)), basename(absolute));
}

function linkTarget(path: string): string | undefined {
  try {
    return resolve(realpathSync(dirname(path)), readlinkSync(path));
  } catch {
    return undefined;
  }
}

export class WritableRoots {
  readonly paths: readonly string[];

  constructor(roots: string[]) {
    this.paths = roots.flatMap((root) => [resolve(root), realPath(root)]);
  }

  /** A link on the way to a path decides what the path means, so each step counts. */
  rootOf(path: string, seen = new Set<string>()): string | undefined {
    const step = resolve(path);
    if (seen.has(step)) return undefined;
    seen.add(step);
    const root = this.paths.find((each) => isWithin(each, step) || isWithin(each, realPath(step)));
    const next = linkTarget(step);
    return root ?? this.rootOf(dirname(step), seen) ?? (next && this.rootOf(next, seen));
  }

  /** Returns the real path. */
  requireOutside(path: string, what: string): string {
    const real = realPath(path);
    // Writing through such a link would make its target, wherever that is.
    if (lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink()) {
      throw new SealrunError("invalid_settings", `${what}, ${path}, is a link to nothing`);
    }
    const root = this.rootOf(path) ?? this.paths.find((each) => isWithin(real, each));
    if (root === undefined) return real;
    const message = `${what}, ${path}, must lie outside ${root}, which Codex's sandbox can write`;
    throw new SealrunError("invalid_settings", message);
  }
}

function* settingsIn(table: Table): Generator<[string, unknown]> {
  for (const [key, value] of Object.entries(table)) {
    yield [key, value];
    if (isTable(value)) yield* settingsIn(value);
  }
}

/**
 * Errs towards too many: it counts what any layer or profile grants, in use or not. The operator's
 * main configuration is the first layer, and the only one trusted to take a temporary directory out.
 */
export function workspaceWriteRoots(
  workspace: string,
  extra: string[],
  layers: Table[],
): WritableRoots {
  const settings = layers.flatMap((layer) => [...settingsIn(layer)]);
  const main = layers[0]?.sandbox_workspace_write;
  const isExcluded = (name: string): boolean =>
    isTable(main) &&
    main[name] === true &&
    !settings.some(([key, value]) => key === name && !value);
  const granted = settings.flatMap(([key, value]): unknown[] => {
    if (key === "writable_roots" && Array.isArray(value)) return value;
    if (key === "workspace_roots" && isTable(value)) return Object.keys(value);
    const grantsWrite =
      value === "write" ||
      (isTable(value) && /^[/~]/.test(key) && Object.values(value).includes("write"));
    return grantsWrite ? [key === ":root" ? "/" : key] : [];
  });
  const roots = [
    ...granted,
    ...extra,
    isExcluded("exclude_slash_tmp") ? "." : "/tmp",
    isExcluded("exclude_tmpdir_env_var") ? "." : process.env.TMPDIR,
    ".",
  ].filter((root) => typeof root === "string");
  return new WritableRoots(
    roots.map((root) => resolve(workspace, root.replace(/^~(?=\/|$)/, homedir))),
  );
}
