import type { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../addon/addon.js";
import type { Region } from "../journal/cell-journal.js";
import { spawn } from "../plumbing/spawn.js";
import type { Root } from "../seal/root.js";

const WORKER_MAIN = join(PACKAGE_ROOT, "dist/worker/main.js");

const NODE_FLAGS = [
  "--no-node-snapshot", // isolated-vm needs it.
  "--openssl-config=/dev/null", // That file can name code to load.
  "--disable-sigusr1", // The signal would open an inspector.
];

/** A cell's `Date` and `Intl` follow these. No other variable reaches a worker. */
export function workerEnvironment(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => /^(TZ|LANG|LC_\w+)$/.test(name));
  return Object.fromEntries(kept);
}

/** Its pipes: 0 for commands, 2 for why it failed, 3 for its messages, 5 for answers to cells. */
function spawnProcess(root: Root | undefined, region?: Region): ChildProcess {
  return spawn(process.execPath, [...NODE_FLAGS, WORKER_MAIN, root ? "reference" : "raw"], {
    stdio: ["pipe", "ignore", "pipe", "pipe", root?.descriptor ?? "ignore", "pipe"],
    env: region ? { TZ: region.timeZone, LC_ALL: region.locale } : workerEnvironment(),
    cwd: "/",
    // Ctrl-C goes to the terminal's whole group, and is the application's to handle.
    detached: true,
  });
}

let early: ChildProcess | undefined;

/** Starts the first raw worker now, so that it boots while this process loads its own code. */
export function spawnEarly(): void {
  try {
    const child = spawnProcess(undefined).on("error", () => {});
    if (child.pid !== undefined) early = child;
  } catch {
    // The first cell tries again, and reports the failure.
  }
}

export function discardEarly(): void {
  early?.kill("SIGKILL");
  early = undefined;
}

export function spawnWorker(root: Root | undefined, region?: Region): ChildProcess {
  if (root || region || early?.exitCode !== null || early.signalCode !== null) {
    return spawnProcess(root, region);
  }
  const child = early;
  early = undefined;
  return child;
}
