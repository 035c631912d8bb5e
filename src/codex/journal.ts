// The launcher's part in a run that has a journal: all that can be refused before Codex starts.
import * as v from "valibot";
import type { Answer } from "../backend/backend.js";
import type { Settings } from "../config/settings.js";
import type { Doubts, RecordedCall, Resolution } from "../journal/doubts.js";
import type { Line } from "../journal/lines.js";
import type { Summary } from "../journal/reader.js";
import type { ResumeChanges } from "../journal/resume-request.js";
import { ResumableJournal } from "../journal/resume.js";
import { holdFile } from "../journal/stores/files.js";
import { isCommandTool, sessionIdIn } from "./channel/command-watch.js";
import type { PlannedJournal } from "./channel/plan.js";
import { unusable } from "./errors.js";
import type { SandboxMode } from "./sandbox/permissions.js";
import type { TargetOptions } from "./sandbox/redirect.js";
import { realPath } from "./sandbox/writable-roots.js";

type Call = RecordedCall;

const EndedCommand = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ exit_code: v.number(), output: v.string(), session_id: v.optional(v.null()) }),
);

type Place = TargetOptions & { sandbox: SandboxMode; approvalPolicy?: string | undefined };

/** A resume in a narrower sandbox would fail its commands, and with them the run, for good. */
const placeOf = ({ target, sandbox, approvalPolicy }: Place) => ({
  workspace: process.cwd(),
  target,
  sandbox,
  approvalPolicy,
});

/** Codex's host would need the database's password, where the commands that Codex runs can read it. */
function requireFiles({ journals }: Settings): void {
  if (journals === undefined) return;
  throw unusable('under Codex a journal is a file, so the settings must not have "journals"');
}

export function planNewJournal(
  path: string,
  options: Place & { settings: Settings },
): PlannedJournal {
  requireFiles(options.settings);
  return { path: realPath(path), codex: placeOf(options) };
}

/** A journal of a run under Codex. It stays locked until this is disposed of, for the host to take. */
export class CodexResume implements Disposable {
  readonly path: string;
  readonly summary: Summary;
  /** Hears, a moment late, what the host's own `ResumableJournal` does. */
  onTakeOver: (() => void) | undefined;
  readonly doubts: Doubts;
  resolutions = new Map<number, Resolution>();
  readonly #codex: PlannedJournal["codex"];
  readonly #fixed: Pick<NonNullable<PlannedJournal["resume"]>, "changes" | "hash" | "recorded">;
  readonly #lock: DisposableStack;
  readonly #sessionIds = new Set<number>();
  /** The `exec_command` of each session that has no recorded exit. */
  readonly #running = new Map<number, Call>();
  /** The open polls of those sessions. They share the fate of their commands. */
  readonly #polls = new Map<Call, number>();

  constructor(path: string, settings: Settings, options: Place, changes: ResumeChanges) {
    requireFiles(settings);
    this.path = path;
    this.#codex = placeOf(options);
    using stack = new DisposableStack();
    const held = stack.adopt(holdFile(path, settings.policy), (file) => void file.release());
    const journal = new ResumableJournal(held, { ...changes, codex: this.#codex });
    this.#fixed = { changes, hash: journal.summary.hash, recorded: journal.recorded };
    const { standing } = journal;
    this.summary = journal.summary;
    this.#findSessions(journal.reader.lines(journal.summary));
    for (const call of standing.inDoubt) {
      const id = polledSession(call);
      if (id !== undefined && this.#running.has(id)) this.#polls.set(call, id);
    }
    const others = standing.inDoubt.filter((call) => !this.#polls.has(call));
    const inDoubt = [...others, ...this.#running.values()].toSorted((a, b) => a.id - b.id);
    this.doubts = { ...standing, inDoubt };
    this.#lock = stack.move();
  }

  /** For once every doubt has its resolution. */
  plan(): PlannedJournal {
    const resolutions = new Map(this.resolutions);
    for (const call of this.doubts.inDoubt) requireEnded(call, resolutions.get(call.id));
    const atNextPoll = new Map<number, Answer>();
    for (const [sessionId, { id }] of this.#running) {
      const answer = resolutions.get(id);
      if (typeof answer !== "object") {
        const message =
          `call ${id} cannot be made again, because the program has already seen its command start. ` +
          "Fail it, or finish the command yourself and supply its result";
        throw unusable(message);
      }
      resolutions.delete(id);
      atNextPoll.set(sessionId, answer);
    }
    for (const [{ id }, sessionId] of this.#polls) {
      // A second poll of one session finds that it has ended.
      resolutions.set(id, atNextPoll.get(sessionId) ?? "again");
      atNextPoll.delete(sessionId);
    }
    const resume = {
      ...this.#fixed,
      resolutions: [...resolutions],
      sessionIds: [...this.#sessionIds],
      atNextPoll: [...atNextPoll],
    };
    return { path: realPath(this.path), codex: this.#codex, resume };
  }

  [Symbol.dispose](): void {
    this.#lock.dispose();
  }

  #findSessions(lines: Iterable<Line>): void {
    const open = new Map<number, Call>();
    for (const line of lines) {
      if (line.type === "call" && isCommandTool(line.tool)) open.set(line.id, line);
      const call = line.type === "result" && open.get(line.id);
      if (line.type !== "result" || !call) continue;
      open.delete(line.id);
      // A poll that fails says nothing of its command, unless it was the operator who failed it.
      if (line.outcome === "failed" && !line.byOperator) continue;
      const id = line.outcome === "failed" ? undefined : sessionIdIn(line.text);
      const polled = polledSession(call);
      if (id === undefined && polled !== undefined) this.#running.delete(polled);
      if (id === undefined) continue;
      this.#sessionIds.add(id);
      if (call.tool === "exec_command") this.#running.set(id, call);
    }
  }
}

function polledSession({ tool, inputJson }: Call): number | undefined {
  return tool === "write_stdin" ? sessionIdIn(inputJson) : undefined;
}

/** A session id that the operator made up could name another command. */
function requireEnded({ id, tool }: Call, resolution: Resolution | undefined): void {
  if (!isCommandTool(tool) || typeof resolution !== "object") return;
  if (resolution.outcome === "failed" || v.safeParse(EndedCommand, resolution.text).success) return;
  const message = `the result for call ${id} must be that of a command that has ended, such as {"exit_code":0,"output":""}, with no session_id`;
  throw unusable(message);
}
