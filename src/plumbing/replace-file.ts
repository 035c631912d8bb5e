import { randomUUID } from "node:crypto";
import { lstat, open, readlink, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, isAbsolute, join } from "node:path";

/** The host's policy refuses a file that its group may write, which a umask of 002 would make. */
const NEW_FILE_MODE = 0o644;

/**
 * Gives `path` this content in one step, so that a failure leaves the old file whole. An existing
 * file keeps its mode, and a symbolic link keeps pointing to it.
 */
export async function replaceFile(
  path: string,
  content: string | Uint8Array,
  newMode = NEW_FILE_MODE,
): Promise<void> {
  const destination = await destinationOf(path);
  const old = await lstat(destination).catch(ifMissing(() => undefined));
  if (old && !old.isFile()) throw new Error(`${path} is not a regular file`);
  const temporary = join(dirname(destination), `.sealrun-${randomUUID()}.tmp`);
  try {
    await using file = await open(temporary, "wx", old ? 0o600 : newMode);
    await file.writeFile(content);
    if (old) {
      // Only root may give a file away. Anyone else becomes its owner, as with any editor.
      await file.chown(old.uid, old.gid).catch(() => {});
      await file.chmod(old.mode & 0o777);
    }
    await file.sync();
    await rename(temporary, destination);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** The real path of the file that a write to `path` would reach, which need not exist yet. */
export function destinationOf(path: string): Promise<string> {
  return realpath(path).catch(
    ifMissing(async () => {
      const folder = await realpath(dirname(path));
      const target = await readlink(path).catch(ifMissing(() => undefined));
      if (target === undefined) return join(folder, basename(path));
      return destinationOf(isAbsolute(target) ? target : `${folder}/${target}`);
    }),
  );
}

function ifMissing<Value>(instead: () => Value): (error: NodeJS.ErrnoException) => Value {
  return (error) => {
    if (error.code !== "ENOENT") throw error;
    return instead();
  };
}
