// Takes a run through its record, and then lets it go on for real. Nothing is written, and no tool is
// called, until the program has done exactly what the record holds.
import { constants } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Answer, ToolCall } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import type { Policy } from "../seal/authenticate.js";
import type { CellJournal, JournaledRequest, JournalSource } from "./cell-journal.js";
import type { LineOf } from "./lines.js";
import { requireTrustedFile } from "./ownership.js";
import { type HeldCall, Playback } from "./playback.js";
import { JournalReader, type Summary } from "./reader.js";
import { Recorder } from "./recorder.js";
import { JournalWriter, lockJournal } from "./writer.js";

const DIFFERS =
  "the program did not do what its journal records, so it was stopped before any effect";

/** What to do about a call that was started and has no result. */
export type Resolution = "again" | Answer;

/** What the run must have been. */
export interface ExpectedRun {
  codex?: LineOf<"start">["codex"];
  /** For an adapter, which resumes only a model's code, and only that of its own tenant. */
  codeOf?: { tenant: string | undefined } | undefined;
}

/** A journal that is locked, and fit to be resumed. */
export class ResumableJournal implements JournalSource, Disposable {
  readonly summary: Summary;
  readonly reader: JournalReader;
  /** Each call that is in doubt needs one before `open`. */
  readonly resolutions = new Map<number, Resolution>();
  /** Asked about each new call, in case the operator has already said what it is to get. */
  answerAhead: ((call: ToolCall) => Answer | undefined) | undefined;
  /** Hears that the run has got past its record, and is about to go on for real. */
  onTakeOver: (() => void) | undefined;
  #isTakenOver = false;

  constructor(path: string, policy: Policy, expected: ExpectedRun = {}) {
    using stack = new DisposableStack();
    this.reader = stack.use(new JournalReader(path, constants.O_RDWR | constants.O_APPEND));
    requireTrustedFile(this.reader, policy);
    lockJournal(this.reader.descriptor, path);
    this.summary = this.reader.summarize();
    const fault = whyNotResumable(this.summary, expected);
    if (fault) throw new SealrunError("invalid_request", `${path} cannot be resumed: ${fault}`);
    stack.move();
  }

  /** Calls that may or may not have happened. */
  get inDoubt(): LineOf<"call">[] {
    return [...this.summary.open.values()].filter(({ isPaused }) => !isPaused);
  }

  get recorded(): LineOf<"start"> {
    return this.summary.start;
  }

  open(request: JournaledRequest): CellJournal {
    const { start, store } = this.summary;
    const refuse = (fault: string) =>
      new SealrunError("invalid_settings", `${this.reader.path} cannot be resumed ${fault}`);
    if (start.asksApproval && !request.request.asksApproval) {
      throw refuse('without "approve", which decided the calls of its run');
    }
    if (start.allowEval && !request.terms.allowEval) {
      throw refuse("without eval, which its run had");
    }
    for (const [key, json] of store) request.store.setJson(key, json);
    return new Playback(this.reader, this.summary, {
      // A resume is a request of its own, with an id of its own.
      runId: crypto.randomUUID(),
      purpose: "resume",
      ending: (playback) => {
        if (playback.difference) fail(playback, DIFFERS);
        else if (playback.isUsedUp) this.#goLive(playback);
      },
    });
  }

  #goLive(playback: Playback): void {
    const { summary } = this;
    const resolutionOf = ({ call }: HeldCall) =>
      summary.open.get(call.id)?.isPaused ? "again" : this.resolutions.get(call.id);
    const open = [...playback.open.values()];
    const repeated = open.filter((held) => resolutionOf(held) === "again");
    if (!repeated.every(({ call }) => requireTool(playback, call))) return;

    this.onTakeOver?.();
    // The writer owns the descriptor from here on.
    this.#isTakenOver = true;
    const writer = JournalWriter.reopen(this.reader.descriptor, summary);
    const recorder = new Recorder(writer, summary.start, playback.runId, playback.output);
    playback.handOver(recorder, (call, start) => {
      if (!requireTool(playback, call)) return;
      const answer = this.answerAhead?.(call);
      recorder.gate(call, answer ? () => recorder.answerForOperator(call, answer) : start);
    });
    recorder.resumed();
    for (const held of open) {
      const resolution = resolutionOf(held);
      if (resolution === undefined) {
        return fail(playback, "a call of the journal is still in doubt");
      }
      if (resolution === "again") {
        recorder.startAgain(held.call, held.start, summary.open.get(held.call.id)?.checked);
      } else recorder.answerForOperator(held.call, resolution);
    }
  }

  [Symbol.dispose](): void {
    if (!this.#isTakenOver) this.reader[Symbol.dispose]();
  }
}

function whyNotResumable({ start, end }: Summary, { codex, codeOf }: ExpectedRun) {
  if (codeOf && start.kind !== "code") return "it is not a run of a model's code";
  if (codeOf && start.tenant !== codeOf.tenant) return "it belongs to another tenant";
  if (!start.store) return "it is from a directory of journals, which are for show and replay only";
  if (end && end.category !== "cancelled" && end.category !== "host_failure") {
    return `its run ended as ${end.category}`;
  }
  const given: unknown = codex && JSON.parse(JSON.stringify(codex));
  if (isDeepStrictEqual(start.codex, given)) return undefined;
  if (!start.codex) return 'its run was not under Codex, so use "sealrun resume"';
  const { workspace, target, sandbox } = start.codex;
  const place = `in ${workspace}, with ${target === undefined ? "no target" : `the target ${target}`}`;
  return `its run was under Codex, so use "sealrun codex resume" ${place} and --sandbox ${sandbox}`;
}

function fail({ stop }: Playback, cause: string): void {
  stop({ category: "host_failure", error: cause, cause });
}

/** To reject the call would fail the run for good. This way it can be resumed with the tool. */
function requireTool(playback: Playback, { tool }: ToolCall): boolean {
  if (!tool.isStandIn) return true;
  const name = JSON.stringify(tool.name);
  fail(playback, `the run needs the tool ${name}, which this resume was not given`);
  return false;
}
