// Private copies of programs. A link would not do: whoever can write the original could write it.
import { hash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";

const KEEP_UNUSED_MS = 30 * 24 * 3600 * 1000;

/** Each file's path within the copy, and where it is now. */
export type FileSet = [path: string, source: string][];

export function filesUnder(directory: string, prefix: string): FileSet {
  if (!fs.existsSync(directory)) return [];
  return fs
    .readdirSync(directory, { recursive: true, encoding: "utf8" })
    .toSorted()
    .map((name): FileSet[number] => [join(prefix, name), join(directory, name)])
    .filter(([, source]) => fs.statSync(source, { throwIfNoEntry: false })?.isFile());
}

/** Changes whenever any of the files does: nobody can set a file's ctime. */
export function identityOf(files: FileSet): string {
  const facts = files.map(([path, source]) => {
    const { dev, ino, size, mtimeNs, ctimeNs } = fs.statSync(source, { bigint: true });
    return `${path} ${dev} ${ino} ${size} ${mtimeNs} ${ctimeNs}`;
  });
  return hash("sha256", facts.join("\n")).slice(0, 32);
}

export function placeFiles(
  files: FileSet,
  directory: string,
  place: (from: string, to: string) => void,
): void {
  for (const [path, source] of files) {
    fs.mkdirSync(dirname(join(directory, path)), { recursive: true });
    place(source, join(directory, path));
  }
}

export function copyFile(from: string, to: string): void {
  fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
}

/** In one step, since another launch may be reading the file. */
export function replaceFile(path: string, write: (draft: string) => void): void {
  write(`${path}.${process.pid}`);
  fs.renameSync(`${path}.${process.pid}`, path);
}

export function replaceText(path: string, text: string): void {
  replaceFile(path, (draft) => fs.writeFileSync(draft, text, { mode: 0o600 }));
}

/** Returns a directory that holds the files as they are now, making it if there is none. */
export function copyOnce(files: FileSet, copies: string): string {
  const directory = join(copies, identityOf(files));
  if (!fs.existsSync(directory)) {
    fs.mkdirSync(copies, { recursive: true });
    const partial = fs.mkdtempSync(join(copies, "partial-"));
    try {
      placeFiles(files, partial, copyFile);
      fs.renameSync(partial, directory);
    } catch (error) {
      fs.rmSync(partial, { recursive: true, force: true });
      // Another launch may have made the same copy meanwhile.
      if (!fs.existsSync(directory)) throw error;
    }
  }
  fs.utimesSync(directory, new Date(), new Date());
  return directory;
}

export function removeUnused(parent: string): void {
  for (const name of fs.globSync("*", { cwd: parent })) {
    const status = fs.statSync(join(parent, name), { throwIfNoEntry: false });
    if (status && Date.now() - status.mtimeMs > KEEP_UNUSED_MS) {
      fs.rmSync(join(parent, name), { recursive: true, force: true });
    }
  }
}
