// Takes a run through its record, and then lets it go on for real. Nothing is written, and no tool is
// called, until the program has done exactly what the record holds.
import { constants } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Answer, Ending, OutputItem, ToolCall } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import type { Message, TimingReply } from "../ipc/messages.js";
import type { Policy } from "../seal/authenticate.js";
import type { CellJournal, JournaledRequest, JournalSource } from "./cell-journal.js";
import type { LineOf } from "./lines.js";
import { OutputDigest } from "./output-digest.js";
import { requireTrustedFile } from "./ownership.js";
import { type HeldCall, Playback } from "./playback.js";
import { JournalReader, type Summary } from "./reader.js";
import { Recorder, worldOf } from "./recorder.js";
import { JournalWriter, lockJournal } from "./writer.js";

const DIFFERS =
  "the program did not do what its journal records, so it was stopped before any effect";

/** What to do about a call that was started and has no result. */
export type Resolution = "again" | Answer;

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

  /** `codex` must be as it was in the run. */
  constructor(path: string, policy: Policy, codex?: LineOf<"start">["codex"]) {
    using stack = new DisposableStack();
    this.reader = stack.use(new JournalReader(path, constants.O_RDWR | constants.O_APPEND));
    requireTrustedFile(this.reader, policy);
    lockJournal(this.reader.descriptor, path);
    this.summary = this.reader.summarize();
    const fault = whyNotResumable(this.summary, codex);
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
    return new Resumption(this);
  }

  /** The writer then owns the descriptor. */
  takeOver(): JournalWriter {
    this.onTakeOver?.();
    this.#isTakenOver = true;
    return JournalWriter.reopen(this.reader.descriptor, this.summary);
  }

  [Symbol.dispose](): void {
    if (!this.#isTakenOver) this.reader[Symbol.dispose]();
  }
}

function whyNotResumable({ start, end }: Summary, codex: unknown): string | undefined {
  if (!start.store) return "a host wrote it, for show and replay only";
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

class Resumption implements CellJournal {
  /** A resume is a request of its own, with an id of its own. */
  readonly runId = crypto.randomUUID();
  readonly setup: CellJournal["setup"];
  readonly region: CellJournal["region"];
  readonly #journal: ResumableJournal;
  readonly #playback: Playback;
  readonly #output = new OutputDigest();
  #recorder: Recorder | undefined;
  #stop: (ending: Ending) => void = () => {};
  #isClosed = false;

  constructor(journal: ResumableJournal) {
    this.#journal = journal;
    this.#playback = new Playback(journal.reader.lines(journal.summary));
    ({ setup: this.setup, region: this.region } = worldOf(journal.summary.start, "resume"));
  }

  get record(): CellJournal["record"] {
    return this.#recorder?.record;
  }

  attach(stop: (ending: Ending) => void): void {
    this.#stop = stop;
  }

  parsed(): void {
    this.#playback.advance();
    this.#check();
  }

  gate(call: ToolCall, start: () => void): void {
    const recorder = this.#recorder;
    if (!recorder) {
      this.#playback.match({ call, start });
      this.#check();
    } else if (this.#hasTool(call)) {
      const answer = this.#journal.answerAhead?.(call);
      recorder.gate(call, answer ? () => recorder.answerForOperator(call, answer) : start);
    }
  }

  timing(message: Message): TimingReply | undefined {
    if (this.#recorder) return this.#recorder.timing(message);
    const reply = this.#playback.timing(message);
    this.#check();
    return reply;
  }

  toolAnswered(call: ToolCall, answer: Answer): void {
    this.#recorder?.toolAnswered(call, answer);
  }

  emitted(item: OutputItem): void {
    this.#output.add(item);
  }

  finishing(): void {
    if (this.#recorder) return this.#recorder.finishing();
    this.#playback.finish();
    this.#check();
  }

  /** A resume that never got past the record leaves the journal as it was. */
  close(ending: Ending, limit: string | undefined): string | undefined {
    this.#isClosed = true;
    return this.#recorder?.close(ending, limit);
  }

  #check(): void {
    if (this.#playback.difference) this.#fail(DIFFERS);
    else if (this.#playback.isUsedUp && !this.#isClosed) this.#goLive();
  }

  #goLive(): void {
    const { summary, resolutions } = this.#journal;
    const resolutionOf = ({ call }: HeldCall) =>
      summary.open.get(call.id)?.isPaused ? "again" : resolutions.get(call.id);
    const open = [...this.#playback.open.values()];
    if (open.some((held) => resolutionOf(held) === "again" && !this.#hasTool(held.call))) return;
    const recorder = new Recorder(
      this.#journal.takeOver(),
      summary.start,
      this.runId,
      this.#output,
    );
    this.#recorder = recorder;
    recorder.attach(this.#stop);
    recorder.resumed();
    for (const held of open) {
      const resolution = resolutionOf(held);
      if (resolution === undefined) return this.#fail("a call of the journal is still in doubt");
      if (resolution === "again") {
        recorder.startAgain(held.call, held.start, summary.open.get(held.call.id)?.checked);
      } else recorder.answerForOperator(held.call, resolution);
    }
  }

  /** To reject the call would fail the run for good. This way it can be resumed with the tool. */
  #hasTool({ tool }: ToolCall): boolean {
    if (!tool.isStandIn) return true;
    this.#fail(
      `the run needs the tool ${JSON.stringify(tool.name)}, which this resume was not given`,
    );
    return false;
  }

  #fail(cause: string): void {
    this.#stop({ category: "host_failure", error: cause, cause });
  }
}
