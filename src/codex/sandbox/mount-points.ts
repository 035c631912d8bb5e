// Codex's sandbox mounts over a missing .git or .codex, so that no command can make one. That makes
// an empty directory, which stays behind if the sandbox is killed, as it is when Codex exits.
import { existsSync, lstatSync, readdirSync, readFileSync, rmdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { orElse } from "../../plumbing/or-else.js";

const NAMES = [".git", ".agents", ".codex", ".aws"];
/** How long a killed sandbox has to go. */
const EXIT_MS = 1000;
const POLL_MS = 50;

/** Each of Codex's sandboxes records its use of a path, under the path's FNV-1a hash and its own pid. */
function recordsOf(path: string): { pid: string; madeAt: number }[] {
  const hash = Buffer.from(path).reduce(
    (sum, byte) => BigInt.asUintN(64, (sum ^ BigInt(byte)) * 0x100000001b3n),
    0xcbf29ce484222325n,
  );
  const registry = join(tmpdir(), `codex-bwrap-synthetic-mount-targets-${process.geteuid?.()}`);
  const directory = join(registry, hash.toString(16).padStart(16, "0"));
  return orElse(() => readdirSync(directory), []).map((pid) => {
    const file = join(directory, pid);
    const madeAt = () => {
      const stats = lstatSync(file);
      return stats.isFile() && readFileSync(file, "utf8") === "synthetic\n" ? stats.mtimeMs : 0;
    };
    return { pid, madeAt: orElse(madeAt, 0) };
  });
}

/** Removing a mount point would unmount it in a running sandbox, whose command could then make it. */
function isInUse(path: string): boolean {
  const read = (pid: string, name: string) =>
    orElse(() => readFileSync(`/proc/${pid}/${name}`, "utf8"), "");
  const octal = (character: string) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const mountPoint = `${path.replace(/[ \t\n\\]/g, octal)} `;
  return (
    // A Codex with another TMPDIR keeps its records elsewhere.
    readdirSync("/proc").some((pid) => read(pid, "mountinfo").includes(mountPoint)) ||
    recordsOf(path).some(({ pid }) => read(pid, "cmdline") !== "")
  );
}

/** Call it before Codex starts, and dispose of it once Codex has ended. */
export function watchMountPoints(roots: readonly string[]): AsyncDisposable {
  const startedAt = Date.now();
  const missing = [...new Set(roots)]
    .flatMap((root) => NAMES.map((name) => join(root, name)))
    .filter((path) => !existsSync(path));
  return {
    async [Symbol.asyncDispose]() {
      const deadline = performance.now() + EXIT_MS;
      for (const path of missing) {
        if (!recordsOf(path).some(({ madeAt }) => madeAt >= startedAt)) continue;
        let isBusy;
        while ((isBusy = isInUse(path)) && performance.now() < deadline) await sleep(POLL_MS);
        // This fails for anything but an empty directory.
        if (!isBusy) orElse(() => rmdirSync(path), undefined);
      }
    },
  };
}
