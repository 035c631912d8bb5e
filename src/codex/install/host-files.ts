// Everything that the host runs on: sealrun's code, the packages it loads, and Node.
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, normalize, relative } from "node:path";
import { PACKAGE_ROOT } from "../../addon/addon.js";
import { SealrunError } from "../../contract/errors.js";
import { isWithin } from "../../plumbing/paths.js";
import type { WritableRoots } from "../sandbox/writable-roots.js";
import { filesUnder, type FileSet } from "./copies.js";

const HOST_PACKAGES = ["@bufbuild/protobuf", "isolated-vm", "node-gyp-build", "valibot"];
const IS_LOADED = new RegExp(
  `\\.[cm]?js$|package\\.json$|(prebuilds/${process.platform}-${process.arch}|build/Release)/[^/]+\\.node$`,
);

function packageDirectory(name: string): string {
  const searched = createRequire(import.meta.url).resolve.paths(name) ?? [];
  const directory = searched.map((each) => join(each, name)).find((each) => existsSync(each));
  if (directory) return directory;
  throw new SealrunError("host_failure", `${name} is not installed; reinstall sealrun`);
}

export function sealrunFiles(): FileSet {
  const files: FileSet = [
    ["package.json", join(PACKAGE_ROOT, "package.json")],
    ...["dist", "prebuilds", "build"].flatMap((name) => filesUnder(join(PACKAGE_ROOT, name), name)),
    ...HOST_PACKAGES.flatMap((name) => filesUnder(packageDirectory(name), `node_modules/${name}`)),
  ];
  return files.filter(([path]) => IS_LOADED.test(path));
}

function loadedLibraries(): string[] {
  const report: { sharedObjects?: string[] } = process.report.getReport();
  const paths = (report.sharedObjects ?? []).map((path) => normalize(path));
  return paths.filter((path) => !path.endsWith(".node") && existsSync(path));
}

/** Node and the libraries of its own installation, and whether a sandboxed command can write any. */
export function nodeFiles(writable: WritableRoots): { files: FileSet; isExposed: boolean } {
  const prefix = dirname(dirname(process.execPath));
  const libraries = loadedLibraries();
  for (const library of libraries) {
    if (!isWithin(prefix, library)) {
      writable.requireOutside(library, "a library that Node has loaded");
    }
  }
  const own = [process.execPath, ...libraries.filter((library) => isWithin(prefix, library))];
  return {
    files: own.map((path) => [relative(prefix, path), realpathSync(path)]),
    isExposed: own.some((path) => writable.rootOf(path) !== undefined),
  };
}
