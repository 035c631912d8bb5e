// Codex's shell tools can return before a command has ended, and can cut its output. They say so
// only in fields that a program is free to ignore, so the host keeps its own account.
import * as v from "valibot";
import type { ToolCall } from "../../backend/backend.js";
import { describeCall } from "../../tools/checked-input.js";

/** Codex keeps this much of a command's output: its start and its end. */
const OUTPUT_CAP_BYTES = 2 ** 20;
const OMISSION = /\n\.\.\. \d+ bytes omitted \.\.\.\n/;

export interface CommandReport {
  /** Commands that had not ended when the program did. */
  unfinished: {
    callId: number;
    cmd: string;
    /** Whether the program set `yield_time_ms` or polled, and so knew that it might go on. */
    isDeliberate: boolean;
  }[];
  /** Commands of whose output the program got only a part. */
  truncated: { callId: number; cmd: string }[];
}

const jsonOf = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.fallback(
    v.optional(v.pipe(v.string(), v.parseJson(), v.partial(v.object(entries)))),
    undefined,
  );
const Input = jsonOf({ cmd: v.string(), session_id: v.number(), yield_time_ms: v.unknown() });
const Result = jsonOf({
  session_id: v.nullable(v.number()),
  output: v.string(),
  original_token_count: v.nullable(v.number()),
});

const Session = jsonOf({ session_id: v.number() });

export const isCommandTool = (name: string) => name === "exec_command" || name === "write_stdin";

/** Of a poll's input, or of the result of a command that is still running. */
export const sessionIdIn = (json: string | undefined) => v.parse(Session, json)?.session_id;

interface Command {
  call: ToolCall;
  cmd: string;
  isDeliberate: boolean;
  isRunning: boolean;
  isTruncated: boolean;
  sessionId?: number | null | undefined;
}

function isCut({
  output = "",
  original_token_count: tokens,
}: NonNullable<v.InferOutput<typeof Result>>) {
  if (output.startsWith(`Warning: truncated output (original token count: ${tokens})`)) return true;
  return Buffer.byteLength(output) >= OUTPUT_CAP_BYTES && OMISSION.test(output);
}

export class CommandWatch {
  /** Only those that are running or were cut. */
  readonly #commands = new Set<Command>();
  readonly #openCalls = new Map<ToolCall, Command>();

  /** `isSettled` knows of sessions whose end the answers do not show. */
  report(isSettled?: (sessionId: number) => boolean): CommandReport {
    const commands = [...this.#commands];
    return {
      unfinished: commands.flatMap(({ call, cmd, isDeliberate, isRunning, sessionId }) =>
        isRunning && !call.isPaused && !(typeof sessionId === "number" && isSettled?.(sessionId))
          ? [{ callId: call.id, cmd, isDeliberate }]
          : [],
      ),
      truncated: commands.flatMap(({ call, cmd, isTruncated }) =>
        isTruncated ? [{ callId: call.id, cmd }] : [],
      ),
    };
  }

  toolCalled(call: ToolCall): void {
    const { name } = call.tool;
    if (!isCommandTool(name)) return;
    const {
      cmd = "",
      session_id: id,
      yield_time_ms: yieldMs,
    } = v.parse(Input, call.inputJson) ?? {};
    const command =
      name === "exec_command"
        ? {
            call,
            cmd,
            isDeliberate: typeof yieldMs === "number",
            isRunning: true,
            isTruncated: false,
          }
        : this.#commands.values().find(({ sessionId }) => id !== undefined && sessionId === id);
    if (!command) return;
    command.isDeliberate ||= name === "write_stdin";
    this.#commands.add(command);
    this.#openCalls.set(call, command);
  }

  toolAnswered(call: ToolCall, resultJson: string | undefined): void {
    const command = this.#openCalls.get(call);
    if (!command) return;
    this.#openCalls.delete(call);
    // A poll that fails says nothing of its command. A start that fails was the program's to see.
    if (resultJson === undefined && call.tool.name === "write_stdin") return;
    const result = v.parse(Result, resultJson) ?? {};
    command.sessionId = result.session_id;
    command.isRunning = typeof result.session_id === "number";
    command.isTruncated ||= isCut(result);
    if (!command.isRunning && !command.isTruncated) this.#commands.delete(command);
  }
}

/** One sentence for the operator on each command that the program did not see whole. */
export function commandWarnings({ unfinished, truncated }: CommandReport): string[] {
  const advice = " Await the call, and poll with write_stdin until its result has an exit_code.";
  const nameOf = ({ callId, cmd }: CommandReport["truncated"][number]) =>
    `the command of ${describeCall({ callId, name: "exec_command", input: cmd })}`;
  return [
    ...unfinished.map(
      (command) =>
        `${nameOf(command)} was still running when the program ended, ` +
        `and does not outlive Codex.${command.isDeliberate ? "" : advice}`,
    ),
    ...truncated.map(
      (command) =>
        `Codex cut the output of ${nameOf(command)}, so the program saw only part of ` +
        `it. Codex keeps at most 1 MiB, or max_output_tokens; write longer output to a file.`,
    ),
  ];
}
