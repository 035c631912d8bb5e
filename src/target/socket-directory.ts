import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Only this user can enter it, and its path is short enough for a Unix socket. */
export function makeSocketDirectory(): Disposable & { path: string } {
  return mkdtempDisposableSync(join(process.env.XDG_RUNTIME_DIR || tmpdir(), "sealrun-"));
}
