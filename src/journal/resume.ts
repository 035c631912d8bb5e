// Takes a run through its record, and then lets it go on for real. Nothing is written, and no tool is
// called, until the program has done exactly what the record holds.
import { isDeepStrictEqual } from "node:util";
import type { Answer, ToolCall } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import type { Policy } from "../seal/authenticate.js";
import { CallTally, type ToolTally } from "../tools/tally.js";
import type { CellJournal, JournaledRequest, JournalSource } from "./cell-journal.js";
import type { Doubts, Resolution } from "./doubts.js";
import { callValuesOf, keyPrefixOf, type LineOf } from "./lines.js";
import { type HeldCall, Playback } from "./playback.js";
import { canGoOn } from "./progress.js";
import type { JournalReader, Summary } from "./reader.js";
import { Recorder } from "./recorder.js";
import type { HeldJournal, JournalStore } from "./stores/store.js";
import { JournalWriter } from "./writer.js";

const DIFFERS =
  "the program did not do what its journal records, so it was stopped before any effect";

/** What the run must have been. */
export interface ExpectedRun {
  codex?: LineOf<"start">["codex"];
  isCode?: boolean | undefined;
  /** `null` is a run that has none. */
  tenant?: string | null | undefined;
}

/** All that whoever resumes a run must know of it. It is JSON, since a host sends it. */
export interface Standing
  extends Doubts, Pick<LineOf<"start">, "program" | "tenant" | "asksApproval"> {
  calls: ToolTally[];
}

/** A journal that is held, and fit to be resumed. */
export class ResumableJournal implements JournalSource, AsyncDisposable {
  readonly summary: Summary;
  readonly reader: JournalReader;
  /** Each call that is in doubt needs one before `open`. */
  readonly resolutions = new Map<number, Resolution>();
  /** Asked about each new call, in case the operator has already said what it is to get. */
  answerAhead: ((call: ToolCall) => Answer | undefined) | undefined;
  /** Hears that the run has got past its record, and is about to go on for real. */
  onTakeOver: (() => void) | undefined;
  readonly #held: HeldJournal;
  readonly #tally = new CallTally();
  #isOwned = true;

  static async hold(store: JournalStore, name: string, policy: Policy, expected?: ExpectedRun) {
    const held = await store.hold(name, policy);
    try {
      return new ResumableJournal(held, expected);
    } catch (error) {
      await held.release();
      throw error;
    }
  }

  /** Unless it throws, it takes on the releasing of the journal. */
  constructor(held: HeldJournal, expected: ExpectedRun = {}) {
    this.#held = held;
    this.reader = held.reader;
    this.summary = this.reader.summarize((line, { open, start }) => {
      const call = line.type === "result" && open.get(line.id);
      if (call && start) this.#tally.addAnswered(call, line, callValuesOf(start));
    });
    const fault = whyNotResumable(this.summary, expected);
    if (!fault) return;
    throw new SealrunError("invalid_request", `${this.reader.name} cannot be resumed: ${fault}`);
  }

  get standing(): Standing {
    const { start, open } = this.summary;
    const { kind, rules, program, tenant, asksApproval } = start;
    const keyPrefix = keyPrefixOf(start);
    const inDoubt = [...open.values()].filter(({ isPaused }) => !isPaused);
    const calls = this.#tally.tools;
    return { kind, rules, program, tenant, asksApproval, keyPrefix, inDoubt, calls };
  }

  get recorded(): LineOf<"start"> {
    return this.summary.start;
  }

  open(request: JournaledRequest): CellJournal {
    const { start, store } = this.summary;
    if (start.allowEval && !request.terms.allowEval) {
      const message = `${this.reader.name} cannot be resumed without eval, which its run had`;
      throw new SealrunError("invalid_settings", message);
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
    this.#isOwned = false;
    const writer = JournalWriter.reopen(this.#held, summary);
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

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#isOwned) return;
    this.#isOwned = false;
    await this.#held.release();
  }
}

function whyNotResumable(summary: Summary, { codex, isCode, tenant }: ExpectedRun) {
  const { start, end } = summary;
  if (isCode && start.kind !== "code") return "it is not a run of a model's code";
  if (tenant !== undefined && tenant !== (start.tenant ?? null)) {
    return "it belongs to another tenant";
  }
  if (!start.store) return "it is from a directory of journals, which are for show and replay only";
  if (!canGoOn(summary)) return `its run ended as ${end?.category}`;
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
