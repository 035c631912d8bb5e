// Finds the native Codex behind a path, and the files that it needs beside it.
import { accessSync, constants, existsSync, globSync, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, delimiter, dirname, join } from "node:path";
import { orElse } from "../../plumbing/or-else.js";
import { unusable } from "../errors.js";
import { filesUnder, type FileSet } from "./copies.js";

export const HOST_NAME = "codex-code-mode-host";

function isExecutable(path: string): boolean {
  accessSync(path, constants.X_OK);
  return statSync(path).isFile();
}

export function findOnPath(name: string): string | undefined {
  const directories = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const candidates = name.includes("/") ? [name] : directories.map((each) => join(each, name));
  return candidates.find((path) => orElse(() => isExecutable(path), false));
}

function locate(name: string): string {
  const found = findOnPath(name);
  if (found) return realpathSync(found);
  throw unusable(`${name} is not a program; install Codex, or give --codex PATH`);
}

/** npm's launcher is a script that runs the binary of a platform package. */
function behindLauncher(launcher: string): string {
  const platformPackage = `@openai/codex-${process.platform}-${process.arch}`;
  const searched = createRequire(launcher).resolve.paths(platformPackage) ?? [];
  for (const cwd of [
    ...searched.map((each) => join(each, platformPackage)),
    join(launcher, "../.."),
  ]) {
    const [binary] = globSync("vendor/*/bin/codex", { cwd });
    if (binary) return realpathSync(join(cwd, binary));
  }
  throw unusable(`${launcher} has no ${platformPackage}; reinstall Codex`);
}

/** Codex's package tree without its host: Codex would prefer one in `codex-resources` to ours. */
export function codexFiles(name: string): FileSet {
  const found = locate(name);
  const binary = basename(found) === "codex.js" ? behindLauncher(found) : found;
  const manifest = join(binary, "../../codex-package.json");
  const tree = existsSync(manifest) ? dirname(manifest) : undefined;
  const resources = tree ? "" : "bin/";
  const files: FileSet = [
    ["bin/codex", binary],
    ...filesUnder(join(tree ?? dirname(binary), "codex-resources"), `${resources}codex-resources`),
  ];
  if (tree) {
    files.push(
      ["codex-package.json", manifest],
      ...filesUnder(join(tree, "codex-path"), "codex-path"),
    );
  }
  return files.filter(([path]) => basename(path) !== HOST_NAME);
}
