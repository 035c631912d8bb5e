// Takes a run through its record, and then lets it go on for real. Nothing is written, and no tool is
// called, until the program has done exactly what the record holds.
import { setupOf } from "../admission/admit.js";
import type { RecordedTerms } from "../admission/terms.js";
import type { Answer, ToolCall } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { definedIn } from "../plumbing/schema.js";
import type { Policy } from "../seal/authenticate.js";
import { CallTally, type ToolTally } from "../tools/tally.js";
import type { CellJournal, JournaledRequest, JournalSource } from "./cell-journal.js";
import { ConsentGate, isConfirmed } from "./consent.js";
import type { Doubts, Resolution } from "./doubts.js";
import { amend, type Amendment, type History } from "./history.js";
import { callValuesOf, keyPrefixOf, type Line, type LineOf } from "./lines.js";
import { type Difference, type HeldCall, Playback } from "./playback.js";
import type { JournalReader, Summary } from "./reader.js";
import { Recorder } from "./recorder.js";
import { amendmentFor, type ResumeRequest, whyNotResumable } from "./resume-request.js";
import type { HeldJournal, JournalStore } from "./stores/store.js";
import { JournalWriter } from "./writer.js";

/** All that whoever resumes a run must know of it. It is JSON, since a host sends it. */
export interface Standing
  extends Doubts, Pick<LineOf<"start">, "program" | "tenant" | "asksApproval"> {
  calls: ToolTally[];
}

/** A journal that is held, and fit to be resumed. */
export class ResumableJournal implements JournalSource, AsyncDisposable {
  /** As this resume amends it. */
  readonly summary: Summary;
  readonly canPause = true;
  readonly reader: JournalReader;
  /** Each call that is in doubt needs one before `open`. */
  readonly resolutions = new Map<number, Resolution>();
  /** Asked about each new call, in case the operator has already said what it is to get. */
  answerAhead: ((call: ToolCall) => Answer | undefined) | undefined;
  /** Hears that the run has got past its record, and is about to go on for real. */
  onTakeOver: (() => void) | undefined;
  readonly #held: HeldJournal;
  readonly #tally = new CallTally();
  readonly #failed = new Set<number>();
  readonly #amendment: Amendment;
  #isOpened = false;
  #isOwned = true;

  static async hold(store: JournalStore, name: string, policy: Policy, request?: ResumeRequest) {
    const held = await store.hold(name, policy);
    try {
      return new ResumableJournal(held, request);
    } catch (error) {
      await held.release();
      throw error;
    }
  }

  /** Unless it throws, it takes on the releasing of the journal. */
  constructor(held: HeldJournal, request: ResumeRequest = {}) {
    this.#held = held;
    this.reader = held.reader;
    this.summary = this.reader.summarize((line, before) => this.#noteResult(line, before));
    const fault = whyNotResumable(this.summary, request, this.#failed);
    if (fault) throw this.#refusal("invalid_request", `: ${fault}`);
    this.#amendment = amendmentFor(this.summary, request);
    amend(this.summary, this.#amendment);
  }

  #noteResult(line: Line, before: History | undefined): void {
    const call = line.type === "result" && before?.open.get(line.id);
    if (!call || !before) return;
    const { start } = before;
    const outcome = this.#tally.addAnswered(call, line, callValuesOf(start));
    const isCommand = start.codex !== undefined && call.tool === "exec_command";
    const hasFailed = outcome !== "returned" || (isCommand && exitedBadly(line.text));
    this.#failed[hasFailed ? "add" : "delete"](call.id);
  }

  #refusal(code: SealrunError["code"], why: string): SealrunError {
    return new SealrunError(code, `${this.reader.name} cannot be resumed${why}`);
  }

  get standing(): Standing {
    const { start, open } = this.summary;
    const { kind, rules, program, tenant, asksApproval } = start;
    const keyPrefix = keyPrefixOf(start);
    const inDoubt = [...open.values()].flatMap((call) =>
      call.isPaused ? [] : { ...call, needsPerson: isConfirmed(start, call.tool) },
    );
    const calls = this.#tally.tools;
    return { kind, rules, program, tenant, asksApproval, keyPrefix, inDoubt, calls };
  }

  /** New code may be granted other tools. */
  get recorded(): RecordedTerms {
    const { rules, tools, limits, allowEval, globals, confirm, safeguards } = this.summary.start;
    const terms = { rules, limits, allowEval, globals, confirm, safeguards };
    return this.#amendment.isNewCode ? terms : { ...terms, tools };
  }

  open(given: JournaledRequest): CellJournal {
    const { request, terms, store } = given;
    const { summary } = this;
    const { start } = summary;
    const { isNewCode } = this.#amendment;
    if (this.#isOpened || request.text !== start.program) {
      throw this.#refusal("invalid_request", " by any request but the one that holds it");
    }
    if (start.allowEval && !terms.allowEval && !isNewCode) {
      throw this.#refusal("invalid_settings", " without eval, which its run had");
    }
    this.#isOpened = true;
    const { tools, allowEval, globals } = setupOf(terms);
    const { confirm, safeguards } = terms;
    const change = {
      ...this.#amendment.change,
      ...(isNewCode && { tools, allowEval, globals }),
      ...definedIn({ confirm, safeguards }),
    };
    amend(summary, { change });
    for (const [key, json] of summary.store) store.setJson(key, json);
    const consent = new ConsentGate(summary.start, request.asksApproval, summary.deciders);
    return new Playback(this.reader, summary, {
      // A resume is a request of its own, with an id of its own.
      runId: crypto.randomUUID(),
      purpose: "resume",
      created: confirm && consent.verify(summary, given),
      deciders: confirm && (() => consent.deciders),
      ending: (playback) => {
        if (playback.difference) fail(playback, describe(playback.difference));
        else if (playback.isUsedUp) this.#goLive(playback, consent, { ...this.#amendment, change });
      },
    });
  }

  #goLive(playback: Playback, consent: ConsentGate, amendment: Amendment): void {
    const { summary } = this;
    const resolutionOf = ({ call }: HeldCall) =>
      summary.open.get(call.id)?.isPaused ? "again" : this.resolutions.get(call.id);
    const open = [...playback.open.values()];
    const repeated = open.filter((held) => resolutionOf(held) === "again");
    if (!repeated.every(({ call }) => requireTool(playback, call))) return;

    this.onTakeOver?.();
    this.#isOwned = false;
    const writer = JournalWriter.reopen(this.#held, summary);
    const recorder = new Recorder(writer, summary.start, consent, playback);
    playback.handOver(recorder, (call, start) => {
      if (!requireTool(playback, call)) return;
      const answer = this.answerAhead?.(call);
      recorder.gate(call, answer ? () => recorder.answerForOperator(call, answer) : start);
    });
    recorder.resumed(amendment);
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

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#isOwned) return;
    this.#isOwned = false;
    await this.#held.release();
  }
}

/** Codex returns a command's failure as a result. */
function exitedBadly(json: string): boolean {
  const { exit_code: status } = Object(JSON.parse(json));
  return typeof status === "number" && status !== 0;
}

function describe({ recorded }: Difference): string {
  const where = recorded ? ` at call ${recorded.id}` : "";
  return `the program did not do what its journal records${where}, so it was stopped before any effect`;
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
