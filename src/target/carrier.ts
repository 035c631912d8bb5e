// How a command is carried to a target. Nothing else in this folder knows that it is ssh.
import type { ChildProcessWithoutNullStreams } from "node:child_process";

export interface Carrier extends AsyncDisposable {
  /**
   * Starts a command line on the target, as the leader of a new process group. The line is always
   * the same few plain words. The local child's streams are the command's; with a terminal, it has
   * no stderr of its own. When the carrier is broken, the child ends. It never runs the line here.
   */
  start(commandLine: string, isTerminal: boolean): ChildProcessWithoutNullStreams;
  /** Whether a child that printed this, and ran nothing, may succeed once another has ended. */
  isFull(complaint: string): boolean;
}
