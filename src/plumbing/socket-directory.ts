import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** A socket's path may have 103 bytes on macOS. Our names take 20 of them, and ssh adds 17 at first. */
const MAX_PARENT_BYTES = 66;

/** Only this user can enter it, and its path is short enough for a Unix socket. */
export function makeSocketDirectory(preferredParent?: string): Disposable & { path: string } {
  const parent = [preferredParent || tmpdir(), tmpdir()]
    .map((each) => resolve(each))
    .find((each) => Buffer.byteLength(each) <= MAX_PARENT_BYTES);
  const path = mkdtempSync(join(parent ?? "/tmp", "sealrun-"));
  return {
    path,
    [Symbol.dispose]() {
      try {
        rmSync(path, { recursive: true, force: true });
      } catch {
        // It holds no data, and this error would hide the one that ended its use.
      }
    },
  };
}
