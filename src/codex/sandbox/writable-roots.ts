// The directories that Codex's sandbox may let a command write.
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { orElse } from "../../plumbing/or-else.js";
import { isWithin } from "../../plumbing/paths.js";
import { isTable, type Table, tableOf } from "../config/toml.js";
import { unusable } from "../errors.js";

const MAX_LINKS = 40;

/** Each real path that the kernel passes on its way to a file, but for those it goes up to. */
function follow(path: string): { real: string; passed: string[] } {
  const names = path.split("/");
  const passed = [];
  let real = isAbsolute(path) ? "/" : process.cwd();
  for (let name, links = 0; (name = names.shift()) !== undefined;) {
    const next = join(real, name);
    if (!["", ".", ".."].includes(name)) passed.push(next);
    const target = orElse(() => readlinkSync(next), undefined);
    if (target === undefined || ++links > MAX_LINKS) real = next;
    else {
      names.unshift(...target.split("/"));
      if (isAbsolute(target)) real = "/";
    }
  }
  return { real, passed };
}

/** The path need not exist. */
export const realPath = (path: string): string => follow(path).real;

export const expandHome = (path: string): string => path.replace(/^~(?=\/|$)/, homedir);

export class WritableRoots {
  readonly paths: readonly string[];

  constructor(roots: string[]) {
    this.paths = roots.flatMap((root) => [resolve(root), realPath(root)]);
  }

  /** A command can replace whatever lies beneath a root, so each step on the way counts. */
  rootOf(path: string): string | undefined {
    const { real, passed } = follow(path);
    const isPassed = (root: string) => passed.some((step) => step !== root && isWithin(root, step));
    return this.paths.find((root) => isWithin(root, real) || isPassed(root));
  }

  requireOutside(path: string, what: string): void {
    // Writing through such a link would make its target, wherever that is.
    if (!existsSync(path) && lstatSync(path, { throwIfNoEntry: false })) {
      throw unusable(`${what}, ${path}, is a link to nothing`);
    }
    const root = this.rootOf(path) ?? this.paths.find((each) => isWithin(realPath(path), each));
    if (root === undefined) return;
    const message = `${what}, ${path}, must lie outside ${root}, which Codex's sandbox can write`;
    throw unusable(message);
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
  const main = tableOf(layers[0]?.sandbox_workspace_write);
  const isExcluded = (name: string): boolean =>
    main[name] === true && !settings.some(([key, value]) => key === name && !value);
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
  return new WritableRoots(roots.map((root) => resolve(workspace, expandHome(root))));
}
