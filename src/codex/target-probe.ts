// The part of the probe that asks which machine answers.
import { shellQuote } from "../plumbing/shell.js";
import type { Target } from "../target/target.js";

const READ_MARKER = { cmd: "cat marker", login: false, yield_time_ms: 30_000 };

/** Asks Codex for its own machine, and then for the marker where it runs commands. */
export const MARKER_PROGRAM = `
  const read = (more) => tools.exec_command({ ...${JSON.stringify(READ_MARKER)}, ...more });
  const local = await read({ environment_id: "local" }).catch(() => undefined);
  if (local) throw new Error("Codex still offers its own machine");
  text((await read()).output);`;

/** A new directory on the target, with a secret that is in nothing Codex or its host is given. */
export async function plantMarker(target: Target) {
  const secret = crypto.randomUUID();
  const made = await target.run(`directory=\${TMPDIR:-/tmp}/sealrun-${crypto.randomUUID()}
    mkdir -m 700 -- "$directory" && cd -P -- "$directory" && echo ${secret} >marker && printf %s "$PWD"`);
  const directory = made.toString();
  return {
    secret,
    directory,
    async [Symbol.asyncDispose]() {
      if (!target.loss.aborted) await target.run(`rm -rf -- ${shellQuote(directory)}`);
    },
  };
}
