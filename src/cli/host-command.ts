import type { Command } from "commander";
import { lazily } from "./action.js";
import { addCellFlags, addLimitFlags, JOURNAL_DIR, SIGNING_KEY, wholeNumber } from "./flags.js";

/** Serves both `sealrun host` and the `sealrun-host` executable. */
export function defineHost(command: Command): Command {
  command
    .description("serve Codex's Code Mode protocols, and references if given a root")
    .option(
      "--listen <url>",
      "stdio (the default), grpc+stdio://, ws[s]://IP:PORT or grpc[s]://IP:PORT",
    )
    .option("--reference-only", "refuse raw sessions")
    .option("--token-file <file>", "the bearer token of a listener's clients")
    .option("--tls-cert <file>", "serve TLS with this certificate chain")
    .option("--tls-key <file>", "the certificate's private key")
    .option("--client-ca <file>", "require client certificates from these authorities")
    .option(...SIGNING_KEY)
    .option("--evidence <file>", "append an evidence line for each reference here")
    .option(...JOURNAL_DIR)
    .option(
      "--drain-ms <n>",
      "how long cells may go on after SIGTERM (default: 60000)",
      wholeNumber,
    )
    .option("--send-duration", "put a duration in framed outcomes, for Codex 0.152 to 0.157");
  addLimitFlags(addCellFlags(command), {
    cells: "number of cells running or not yet collected",
    sessions: "number of open sessions",
    workers: "number of worker processes of each mode",
    totalMemoryMb: "memory of the host and its workers (default: 3/4 of the machine's or cgroup's)",
  });
  // Codex passes its host no flags of ours, but it does pass its environment.
  command.options.find(({ long }) => long === "--config")?.env("SEALRUN_HOST_CONFIG");
  return command.action(lazily(() => import("./commands/host.js")));
}
