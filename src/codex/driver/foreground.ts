import { constants } from "node:os";
import { spawn } from "../../plumbing/spawn.js";

const STOP_GRACE_MS = 2000;

/** Gives a program this process's terminal and signals. Resolves to its exit status. */
export function runInForeground(
  executable: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  stop: AbortSignal | undefined,
): Promise<number> {
  stop?.throwIfAborted();
  const child = spawn(executable, args, { stdio: "inherit", env });
  // The launcher has to outlive it. A terminal sends Ctrl-C to both by itself.
  process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  stop?.addEventListener("abort", () => {
    child.kill("SIGTERM");
    setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS).unref();
  });
  return new Promise((done, fail) => {
    child
      .on("error", fail)
      .on("exit", (code, signal) => done(signal ? 128 + constants.signals[signal] : (code ?? 1)));
  });
}
