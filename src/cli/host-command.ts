import type { Command } from "commander";
import { lazily } from "./action.js";
import { addCellFlags, addLimitFlags } from "./flags.js";

/** Serves both `sealrun host` and the `sealrun-host` executable. */
export function defineHost(command: Command): Command {
  command
    .description("serve Codex's Code Mode protocols, and references if given a root")
    .option("--listen <url>", "stdio (the default), grpc+stdio://, ws://IP:PORT or grpc://IP:PORT")
    .option("--reference-only", "refuse raw sessions")
    .option("--token-file <file>", "the bearer token that references need on a listener")
    .option("--send-duration", "put a duration in framed outcomes, for Codex 0.152 to 0.157");
  addLimitFlags(addCellFlags(command), {
    cells: "number of cells running or not yet collected",
    sessions: "number of open sessions",
    workers: "number of worker processes of each mode",
  });
  // Codex passes its host no flags of ours, but it does pass its environment.
  command.options.find(({ long }) => long === "--config")?.env("SEALRUN_HOST_CONFIG");
  return command.action(lazily(() => import("./commands/host.js")));
}
