// The host's part in a run that has a journal. It stands between the cell and Codex's tools.
import { setTimeout as sleep } from "node:timers/promises";
import type { Answer, CellDelegate, ToolCall } from "../../backend/backend.js";
import { SealrunError } from "../../contract/errors.js";
import { giveAnswer, type JournalSource } from "../../journal/cell-journal.js";
import { recordTo } from "../../journal/recorder.js";
import { ResumableJournal } from "../../journal/resume.js";
import { holdFile } from "../../journal/stores/files.js";
import type { Policy } from "../../seal/authenticate.js";
import { isCommandTool, sessionIdIn } from "../channel/command-watch.js";
import type { PlanDirectory, PlannedJournal } from "../channel/plan.js";
import type { HostReport } from "../channel/reports.js";
import { SessionIds } from "./session-ids.js";

const CONFIRM_POLL_MS = 5;

type Tools = Pick<CellDelegate, "callTool" | "cancelTool">;

export class JournaledRun {
  readonly #planned: PlannedJournal;
  readonly #policy: Policy;
  readonly #directory: PlanDirectory;
  readonly #report: (report: HostReport) => void;
  readonly #recordedSessions: Set<number>;
  readonly #sessionIds: SessionIds;
  /** What the operator said of each command that was running, until the program polls it. */
  readonly #atNextPoll: Map<number, Answer>;
  #answers = 0;

  constructor(
    planned: PlannedJournal,
    policy: Policy,
    directory: PlanDirectory,
    report: (report: HostReport) => void,
  ) {
    this.#planned = planned;
    this.#policy = policy;
    this.#directory = directory;
    this.#report = report;
    this.#recordedSessions = new Set(planned.resume?.sessionIds);
    this.#sessionIds = new SessionIds(this.#recordedSessions);
    this.#atNextPoll = new Map(planned.resume?.atNextPoll);
  }

  /** For the run's one session. */
  source(): JournalSource {
    const { path, codex, resume } = this.#planned;
    if (!resume) return recordTo({ name: () => path, isResumable: true, codex });
    const open: JournalSource["open"] = (request) => {
      using stack = new DisposableStack();
      const held = stack.adopt(holdFile(path, this.#policy), (file) => void file.release());
      const journal = new ResumableJournal(held, { ...resume.changes, codex });
      // The launcher had to let go of the lock, and another resume may have come between.
      if (journal.summary.hash !== resume.hash) {
        throw new SealrunError("unavailable", `the journal ${path} was changed by another run`);
      }
      for (const [id, resolution] of resume.resolutions) journal.resolutions.set(id, resolution);
      journal.answerAhead = (call) => this.#takeAnswer(call);
      journal.onTakeOver = () => this.#report({ type: "resumed" });
      const opened = journal.open(request);
      stack.move();
      return opened;
    };
    return { recorded: resume.recorded, canPause: true, open };
  }

  /** A recorded command is accounted for, unless it was failed and the program never heard so. */
  isSettled(sessionId: number): boolean {
    const isUnheard = this.#atNextPoll.get(sessionId)?.outcome === "failed";
    return this.#recordedSessions.has(sessionId) && !isUnheard;
  }

  guard(codex: Tools): Tools {
    /** The calls that Codex has not answered, as it was given them. */
    const sent = new Map<ToolCall, ToolCall>();
    return {
      callTool: (call) => {
        const { tool, inputJson: given } = call;
        const isPoll = tool.name === "write_stdin" && given !== undefined;
        const inputJson = isPoll ? this.#sessionIds.toCodex(given) : given;
        if (typeof inputJson === "object") return giveAnswer(call, inputJson);
        const hold = (give: () => void) => sent.delete(call) && void this.#onceConfirmed(give);
        const forProgram = (json: string) =>
          isCommandTool(tool.name) ? this.#sessionIds.toProgram(json) : json;
        const forCodex: ToolCall = {
          ...call,
          inputJson,
          resolve: (json, isMcpResult) => hold(() => call.resolve(forProgram(json), isMcpResult)),
          reject: (message) => hold(() => call.reject(message)),
        };
        sent.set(call, forCodex);
        codex.callTool(forCodex);
      },
      cancelTool: (call) => {
        const forCodex = sent.get(call);
        sent.delete(call);
        if (forCodex) codex.cancelTool(forCodex);
      },
    };
  }

  #takeAnswer({ tool, inputJson }: ToolCall): Answer | undefined {
    const id = tool.name === "write_stdin" ? sessionIdIn(inputJson) : undefined;
    if (id === undefined) return undefined;
    const answer = this.#atNextPoll.get(id);
    this.#atNextPoll.delete(id);
    return answer;
  }

  /**
   * A Codex that is going down, or has lost its target, still answers, with an error or an exit code
   * that looks like the command's own. So an answer counts only once the launcher has found all well
   * after it. Otherwise the run is cancelled, and the call stays in doubt.
   */
  async #onceConfirmed(give: () => void): Promise<void> {
    const count = ++this.#answers;
    this.#report({ type: "answered", count });
    while (this.#directory.confirmedAnswers < count) {
      if (this.#directory.isCancelled) return;
      await sleep(CONFIRM_POLL_MS);
    }
    give();
  }
}
