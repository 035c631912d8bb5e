// A host that the client starts, and talks to on its stdio.
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { spawn } from "../plumbing/spawn.js";
import { CLOSE_MS, type Command } from "./wire.js";

export interface ChildHost {
  stdin: Writable;
  stdout: Readable;
  /** Ends its input, which makes a host exit. One that lingers is killed. */
  stop(): Promise<void>;
}

export async function startHost({ command, args = [] }: Command): Promise<ChildHost> {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn");
  const exited = new Promise((resolve) => child.once("exit", resolve));
  child.stdin.on("error", () => {}); // The end of its stdout reports the loss.
  return {
    stdin: child.stdin,
    stdout: child.stdout,
    async stop() {
      const timer = setTimeout(() => child.kill("SIGKILL"), CLOSE_MS);
      child.stdin.end();
      child.stdout.resume();
      await exited;
      clearTimeout(timer);
      child.stdout.destroy();
    },
  };
}
