// The tools that both verified Codex releases give a job, for editors and type checkers.
import "./index.js";

export interface ExecCommandInput {
  cmd: string;
  /** The default is the workspace. */
  workdir?: string;
  shell?: string;
  /** Whether the shell reads its login files. */
  login?: boolean;
  tty?: boolean;
  /** How long to wait for the command to end: 250 to 30,000, and 10,000 by default. */
  yield_time_ms?: number;
  max_output_tokens?: number;
  /** Asks to leave the sandbox. A program needs the sandbox grant `"any"` for that. */
  sandbox_permissions?: "use_default" | "require_escalated";
  justification?: string;
  prefix_rule?: string[];
}

export interface CommandResult {
  /** Stdout and stderr together. Codex may have cut it. */
  output: string;
  /** Present once the command has ended. */
  exit_code?: number;
  /** Present while the command runs. Pass it to `write_stdin`. */
  session_id?: number;
  original_token_count?: number;
  chunk_id?: string;
  wall_time_seconds: number;
}

declare global {
  interface SealrunTools {
    /** Starts a command, and may return before it has ended. `sealrun/shell` waits for the end. */
    exec_command(input: ExecCommandInput): Promise<CommandResult>;
    /** Writes to a running command, or only polls it if there are no `chars`. */
    write_stdin(input: {
      session_id: number;
      chars?: string;
      yield_time_ms?: number;
      max_output_tokens?: number;
    }): Promise<CommandResult>;
    /** Takes a patch from `*** Begin Patch` to `*** End Patch`. */
    apply_patch(patch: string): Promise<unknown>;
    view_image(input: { path: string }): Promise<{ image_url: string }>;
  }
}
