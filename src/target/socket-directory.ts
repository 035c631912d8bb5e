import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Only this user can enter it, and its path is short enough for a Unix socket. */
export function makeSocketDirectory(): Disposable & { path: string } {
  const path = mkdtempSync(join(process.env.XDG_RUNTIME_DIR || tmpdir(), "sealrun-"));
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
