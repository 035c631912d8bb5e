import type { CommandReport } from "./host/command-watch.js";

/** One sentence for the operator on each command that the program did not see whole. */
export function commandWarnings({ unfinished, truncated }: CommandReport): string[] {
  const advice = " Await the call, and poll with write_stdin until its result has an exit_code.";
  return [
    ...unfinished.map(
      ({ cmd, isDeliberate }) =>
        `the command ${JSON.stringify(cmd)} was still running when the program ended, ` +
        `and does not outlive Codex.${isDeliberate ? "" : advice}`,
    ),
    ...truncated.map(
      ({ cmd }) =>
        `Codex cut the output of the command ${JSON.stringify(cmd)}, so the program saw only part of ` +
        `it. Codex keeps at most 1 MiB, or max_output_tokens; write longer output to a file.`,
    ),
  ];
}
