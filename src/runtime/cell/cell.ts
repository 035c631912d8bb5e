// The one state machine of a cell, in either mode and behind any transport:
//
//   running -> [stopping] -> [closing] -> ended -> collected
//
// A cell is `stopping` while it waits for its worker's last words: the output that was still queued
// there, and for a reference the report of what the parser was given. It is `closing` while its journal
// is made whole.
import type { Candidate, Plan, Verdict } from "../../admission/admit.js";
import type { Terms } from "../../admission/terms.js";
import {
  type CellDelegate,
  type Ending,
  type Outcome,
  type SessionEnding,
  type YieldPolicy,
} from "../../backend/backend.js";
import { isLimitName, limitEnding, type LimitName } from "../../backend/limit-endings.js";
import { CATEGORIES } from "../../contract/categories.js";
import { messageOf } from "../../contract/errors.js";
import type { CellLimits } from "../../contract/limits.js";
import { FromWorker, type Message, ToWorker } from "../../ipc/messages.js";
import type { Profile } from "../../ipc/profile.js";
import type { CellJournal } from "../../journal/cell-journal.js";
import { ownSlice } from "../../plumbing/strings.js";
import { afterPendingInput, type HoldableClock, startTimer } from "../../plumbing/timer.js";
import type { Attester } from "../../seal/attester.js";
import type { Counters } from "../counters.js";
import type { RequestListener } from "../feed/feed.js";
import { MemoryAccount, type MemoryBudget } from "../memory-budget.js";
import type { SessionStore, Transaction } from "../store.js";
import type { Pool, PooledCell } from "../workers/pool.js";
import type { Worker } from "../workers/worker.js";
import { Observation } from "./observation.js";
import { OpenCalls } from "./open-calls.js";
import { OutputMeter, toOutputItem } from "./output.js";
import { UsageMeter } from "./usage-meter.js";

/** Short enough that a terminate is answered within 250 ms. */
const LAST_WORDS_MS = 150;
/** A cell that has used this much CPU time and is not waiting counts as computing at length. */
const COMPUTING_MS = 15;

const OUTPUT = new Set<number>([
  FromWorker.text,
  FromWorker.image,
  FromWorker.audio,
  FromWorker.notify,
]);

/** What the cells of one session share. */
export interface SessionState {
  readonly store: SessionStore;
  readonly share: string | undefined;
  readonly clock?: HoldableClock | undefined;
  readonly budget: MemoryBudget;
  /** Absent for a cell of sealrun's own. */
  readonly counters?: Counters;
  readonly pool: Pool;
  openCalls: number;
  collected(cell: Cell): void;
}

interface CellParts extends Pick<PooledCell, "owner" | "depth"> {
  terms: Terms;
  delegate: CellDelegate;
  listener: Required<RequestListener>;
  /** Present for a reference. */
  attester?: Attester | undefined;
  inputJson?: string | undefined;
  journal?: CellJournal | undefined;
  returnsStore?: boolean | undefined;
  isCode?: boolean;
}

type State =
  | { name: "running" | "closing" | "collected" }
  | { name: "stopping"; ending: Ending; takesOutput?: boolean }
  | { name: "ended"; ending: SessionEnding };

export class Cell implements PooledCell {
  readonly owner: string | undefined;
  readonly depth: number;
  readonly id: string;
  readonly session: SessionState;
  readonly observation: Observation;
  readonly #delegate: CellDelegate;
  readonly #listener: Required<RequestListener>;
  readonly #limits: CellLimits;
  readonly #attester: Attester | undefined;
  readonly #journal: CellJournal | undefined;
  readonly #returnsStore: boolean | undefined;
  readonly #output: OutputMeter;
  readonly #calls: OpenCalls;
  readonly #transaction: Transaction;
  readonly #memory: MemoryAccount;
  readonly #usage = new UsageMeter();
  #state: State = { name: "running" };
  /** Nothing is obeyed until a plan says what may be. */
  #gate: Plan["gate"] = { screen: () => false };
  /** Kept only until a worker has it. */
  #plan: Plan | undefined;
  #describeTools: Plan["describeTools"];
  /** What a reference's ending tells the operator. */
  readonly #facts: Pick<Ending, "approvers" | "confinement"> = {};
  #worker: Worker | undefined;
  #termination: PromiseWithResolvers<Outcome> | undefined;
  #cancelDeadline: (() => void) | undefined;
  #exceeded: LimitName | undefined;
  #cause: Pick<Ending, "cause"> = {};

  constructor(id: string, session: SessionState, parts: CellParts) {
    const { terms, delegate, listener, attester, inputJson, journal, owner, depth, isCode } = parts;
    const { rules, tools, limits } = terms;
    this.#limits = limits;
    this.#attester = attester;
    this.#returnsStore = parts.returnsStore;
    this.id = id;
    this.owner = owner;
    this.depth = depth;
    this.session = session;
    this.observation = new Observation(id);
    this.#delegate = delegate;
    this.#listener = listener;
    this.#memory = new MemoryAccount(session.budget);
    this.#transaction = session.store.begin(limits.storeBytes, inputJson);
    this.#output = new OutputMeter(limits, this.#memory);
    this.#journal = journal;
    journal?.attach((ending) => this.#cutShort(ending));
    this.#calls = new OpenCalls({
      rules,
      tools,
      journal,
      isCode,
      delegate,
      listener,
      memory: this.#memory,
      session,
      limits,
      send: (kind, number, text) => this.#send(kind, number, text),
      exceed: (limit) => this.#exceed(limit),
      stop: (ending) => this.#cutShort(ending),
    });
  }

  get tenant(): string | undefined {
    return this.session.share;
  }

  begin(admit: (cell: Candidate) => Verdict | Promise<Verdict>): void {
    if (this.#state.name !== "running") return;
    const { tenant, depth } = this;
    const controller = new AbortController();
    const inputJson = this.#transaction.read("input");
    // Node makes the signal on first use, and only a program's checks use it.
    const verdict = admit({
      inputJson,
      tenant,
      depth,
      get signal() {
        return controller.signal;
      },
    });
    if (!(verdict instanceof Promise)) return this.#follow(verdict);
    this.#cancelDeadline = () => controller.abort();
    void verdict
      .catch((error: unknown): Ending => ({ category: "host_failure", cause: messageOf(error) }))
      .then((decided) => this.#follow(decided));
  }

  #follow(verdict: Verdict): void {
    if (this.#state.name !== "running") return;
    if (verdict.approvers) this.#facts.approvers = verdict.approvers;
    if ("category" in verdict) return this.#end(verdict);
    this.#gate = verdict.gate;
    this.#plan = verdict;
    this.#describeTools = verdict.describeTools;
    this.session.pool.place(this, profileOf(verdict), this.#journal?.region);
  }

  observe(policy: YieldPolicy): Promise<Outcome> {
    const outcome = this.observation.begin(policy);
    this.#collectIfWanted();
    return outcome;
  }

  /** A cell that has already ended keeps its own ending. */
  terminate(): Promise<Outcome> {
    this.#termination ??= Promise.withResolvers();
    this.#cutShort({ category: "cancelled", error: "cancelled" }, true);
    this.#collectIfWanted();
    return this.#termination.promise;
  }

  confirmStart(): boolean {
    if (!this.#listener.mayStart(this.#facts.approvers)) {
      this.#end({ category: "unavailable", error: "unavailable" });
    }
    return this.#state.name === "running";
  }

  placed(worker: Worker): void {
    this.#worker = worker;
    this.#facts.confinement = worker.confinement;
    this.#usage.placed();
    const { timeoutMs = Infinity } = this.#limits;
    const { clock } = this.session;
    if (clock) clock.onHold = (isHeld) => this.#send(ToWorker.holdTimers, Number(isHeld), "");
    const start = clock?.startTimer ?? startTimer;
    this.#cancelDeadline = start(timeoutMs, () => this.#exceed("timeoutMs"));
    const { setup, source = "" } = this.#plan ?? {};
    this.#plan = undefined;
    const setupJson = JSON.stringify({ ...setup, journal: this.#journal?.setup });
    worker.send(ToWorker.start, Buffer.byteLength(setupJson), setupJson + source);
  }

  receive(message: Message): void {
    const { kind } = message;
    const { counters } = this.session;
    const state = this.#state;
    const mayObey = this.#gate.screen(message);
    if (counters && kind === FromWorker.claimed) counters.isolatesClaimed++;
    if (counters && kind === FromWorker.parsing) counters.parses++;
    if (kind === FromWorker.usage || kind === FromWorker.resting) this.#usage.report(message);
    if (state.name === "running") return mayObey ? this.#obey(message) : this.#distrustWorker();
    if (state.name !== "stopping") return;
    if (kind === FromWorker.released) this.#end(state.ending);
    else if (mayObey && state.takesOutput && OUTPUT.has(kind)) this.#emit(message);
  }

  lost(reason: string): void {
    if (this.#state.name === "stopping") return this.#end(this.#state.ending);
    const error = `the cell's worker failed: ${reason}`;
    this.#end({ category: "host_failure", error, cause: reason });
  }

  /** Nothing more is obeyed, but a report that is on its way still says what was parsed. */
  #distrustWorker(): void {
    this.#cutShort({
      category: "host_failure",
      cause: "its parser was not given the pinned bytes",
    });
  }

  #obey(message: Message): void {
    const { kind, number, text } = message;
    if (OUTPUT.has(kind)) return this.#emit(message);
    switch (kind) {
      case FromWorker.parsing:
        return this.#attester?.awaitsReport ? undefined : this.#journal?.parsed?.();
      case FromWorker.timing:
      case FromWorker.timingWanted: {
        const reply = this.#journal?.timing(message);
        return reply && this.#send(ToWorker.reply, 0, JSON.stringify(reply));
      }
      case FromWorker.yield:
        return this.observation.yield();
      case FromWorker.call:
        return this.#calls.open(message);
      case FromWorker.store: {
        const fault = this.#transaction.write(text.slice(0, number), ownSlice(text, number));
        return fault && this.#exceed(fault);
      }
      case FromWorker.usage:
      case FromWorker.resting:
        return this.#judgeUsage(kind === FromWorker.usage);
      case FromWorker.load:
        return this.#load(text);
      case FromWorker.describeTools:
        return this.#send(ToWorker.reply, 0, JSON.stringify(this.#describeTools?.() ?? []));
      case FromWorker.pace:
        return void this.#resumeWhenDrained();
      case FromWorker.cause:
        if (this.#attester) this.#cause = { cause: text };
        return;
      case FromWorker.ended:
        return this.#finish(message);
      case FromWorker.exceeded:
        return isLimitName(text) ? this.#exceed(text) : undefined;
      case FromWorker.outOfMemory:
        return this.#exceed("memoryMb");
      case FromWorker.released:
        return this.lost("it could not run the cell");
    }
  }

  #judgeUsage(isComputing: boolean): void {
    const { cpuMs, heldBytes } = this.#usage;
    if (cpuMs > (this.#limits.cpuMs ?? Infinity)) return this.#exceed("cpuMs");
    const isLong = isComputing && cpuMs > COMPUTING_MS;
    if (this.#worker) this.session.pool.noteUsage(this.#worker, heldBytes, isLong);
  }

  async #resumeWhenDrained(): Promise<void> {
    await this.#delegate.drained?.();
    this.#send(ToWorker.reply, 0, "");
  }

  #send(kind: number, number: number, text: string): void {
    if (this.#state.name !== "running" || !this.#worker) return;
    this.#worker.send(kind, number, text);
    // A cell that computes reads no answer, and they would pile up in this process.
    if (this.#worker.unreadBytes > 2 * this.#limits.memoryMb * 2 ** 20) this.#exceed("memoryMb");
  }

  #load(key: string): void {
    const json = this.#transaction.read(key);
    if (json !== undefined) this.#listener.storeRead(key, json);
    this.#send(ToWorker.reply, 0, json ?? "");
  }

  #emit(message: Message): void {
    const limit = this.#output.add(message);
    if (limit && this.#state.name === "stopping") this.#state.takesOutput = false;
    if (limit) return this.#exceed(limit);
    if (message.kind === FromWorker.notify) return this.#delegate.notify(message.text);
    const item = toOutputItem(message);
    // The client reads it only later, so the feed still hears first.
    this.observation.emit(item);
    this.#listener.emitted(item);
  }

  /** The worker's own word that the cell is over. Only a program that ran to its end commits. */
  #finish({ number, text }: Message): void {
    const category = CATEGORIES[number] ?? "host_failure";
    const ranToEnd = category === "completed" || category === "runtime_error";
    const starting = ranToEnd ? this.#journal?.finishing() : undefined;
    if (this.#state.name !== "running") return;
    if (ranToEnd && !this.#transaction.commit()) return this.#exceed("storeBytes");
    if (category === "host_failure") return this.lost("it could not run the cell");
    if (category === "completed") this.#end({ category }, true, starting);
    else this.#end({ category, error: text, ...this.#cause }, false, starting);
  }

  #exceed(limit: LimitName): void {
    if (this.#state.name === "running") this.#exceeded = limit;
    this.#cutShort(limitEnding(limit, this.#limits), limit === "timeoutMs");
  }

  /** `takesOutput` is for a stop from outside, which must not cost the cell what it has printed. */
  #cutShort(ending: Ending, takesOutput = false): void {
    if (this.#state.name !== "running") return;
    if (!this.#worker || !(takesOutput || this.#attester?.awaitsReport)) return this.#end(ending);
    this.#state = { name: "stopping", ending, takesOutput };
    this.#worker.stop();
    this.#cancelDeadline?.();
    this.#cancelDeadline = afterPendingInput(LAST_WORDS_MS, () => this.#end(ending));
    this.#calls.cancelAll();
  }

  /** `starting` resolves once the journal has let the program's last calls go. */
  #end(ending: SessionEnding, isClean = false, starting?: Promise<void>): void {
    if (this.#state.name !== "running" && this.#state.name !== "stopping") return;
    this.#state = { name: "closing" };
    this.#cancelDeadline?.();
    this.session.pool.release(this, this.#worker, isClean);
    this.#transaction.close();
    if (this.#journal) void this.#closeJournal(this.#journal, ending, starting);
    else this.#conclude(this.#attest(ending), ending);
  }

  async #closeJournal(journal: CellJournal, ending: SessionEnding, starting?: Promise<void>) {
    if (starting) await starting;
    let concluded = this.#attest(ending);
    const closing = journal.close(concluded, this.#exceeded);
    this.#calls.cancelAll();
    const failure = await closing;
    if (ending.rejection) return this.#conclude(concluded, ending);
    if (failure) concluded = this.#attest(failure);
    if (journal.record) concluded.runId = journal.runId;
    const { paused, ...decided } = journal.consent ?? {};
    if (paused && concluded.category === "cancelled") concluded.paused = paused;
    this.#conclude({ ...concluded, ...decided }, ending);
  }

  #conclude(ending: SessionEnding, { rejection }: SessionEnding): void {
    if (rejection) ending.rejection = rejection;
    if (this.#returnsStore) ending.store = this.session.store.entries();
    this.#state = { name: "ended", ending };
    this.#listener.ended(ending);
    this.#calls.cancelAll();
    this.#collectIfWanted();
  }

  /** The only way out for a reference's ending. Its error text goes no further, except in a replay. */
  #attest(ending: Ending): Ending {
    const usage = this.#usage.read();
    if (!this.#attester) return { ...ending, usage };
    const attestation = this.#attester.conclude(ending.category, usage.queueMs + usage.wallMs);
    const { category } = attestation;
    if (this.#journal?.isReplay) return { ...ending, category, usage };
    const { cause, reason } = ending;
    const isUnfinished = this.#calls.hasDoubt || this.#listener.isUnfinished();
    return {
      category,
      attestation,
      usage,
      ...this.#facts,
      ...(category !== "completed" && { error: category }),
      ...(cause && { cause }),
      ...(reason && { reason }),
      ...(isUnfinished && { effects: "unknown" }),
    };
  }

  #collectIfWanted(): void {
    const state = this.#state;
    if (state.name !== "ended" || !(this.observation.isObserved || this.#termination)) return;
    this.#state = { name: "collected" };
    const outcome = this.observation.end(state.ending);
    this.#termination?.resolve(outcome);
    this.#memory.clear();
    this.session.collected(this);
    this.#listener.collected();
    this.#delegate.closed();
  }
}

function profileOf({ kind, setup }: Plan): Omit<Profile, "hasParser"> {
  const { limits, allowEval, globals } = setup;
  const isReference = kind === "reference";
  return {
    memoryMb: limits.memoryMb,
    globals: kind === "code" ? kind : globals,
    isReference,
    allowEval,
  };
}
