import { type Command, CommanderError } from "commander";
import { Exit, exitAfterOutput, reportError } from "../exit.js";
import { refuseSlips } from "./flags.js";

type CommandModule<Args extends unknown[]> = { default(...args: Args): Promise<number> };

/** A command's code is loaded only when it is called. It returns the exit status. */
export function lazily<Args extends unknown[]>(load: () => Promise<CommandModule<Args>>) {
  return async (...args: Args): Promise<void> => {
    await exitAfterOutput(await (await load()).default(...args));
  };
}

/** Lets a template boot while the command's code loads. A journal or a host would not use that one. */
export async function bootTemplate(command: Command): Promise<void> {
  const { host, journal } = command.opts();
  if (!host && !journal) (await import("../../runtime/workers/template.js")).spawnEarly();
}

export async function runCommandLine(command: Command, args: string[]): Promise<never> {
  // The reader of a closed pipe has stopped caring. A command that must know listens for itself.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  refuseSlips(command);
  try {
    await command.parseAsync(args, { from: "user" });
    return await exitAfterOutput(Exit.completed);
  } catch (error) {
    if (!(error instanceof CommanderError)) return exitAfterOutput(reportError(error));
    return exitAfterOutput(error.exitCode === 0 ? Exit.completed : Exit.usage);
  }
}
