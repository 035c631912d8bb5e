import type { Command } from "commander";
import { printError } from "../exit.js";
import { lazily } from "./action.js";
import { addCellFlags, addSettings } from "./flags.js";

/** Serves both `sealrun host` and the `sealrun-host` executable. */
export function defineHost(command: Command): Command {
  command
    .configureOutput({ outputError: printError })
    .description("serve Codex's Code Mode protocols, and references if given a root");
  addSettings(addCellFlags(command), "host", "signing", "evidence", "journalDir", "journals");
  command.addHelpText(
    "after",
    "\nSEALRUN_HOST_CONFIG can name the settings file in place of --config.",
  );
  return command.action(lazily(() => import("../commands/host.js")));
}
