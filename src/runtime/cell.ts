// The one state machine of a cell, in either mode and behind any transport:
//
//   running -> [stopping] -> ended -> collected
//
// A cell is `stopping` only if it is a reference that was cut short before its worker reported all of
// the parser's input. The attestation has to wait for the worker's word on that, or for its death.
import type { Candidate, Plan, Verdict } from "../admission/admit.js";
import type { Terms } from "../admission/terms.js";
import { CATEGORIES } from "../contract/categories.js";
import { messageOf } from "../contract/errors.js";
import type { CellLimits } from "../contract/limits.js";
import { FromWorker, type Message, ToWorker } from "../ipc/messages.js";
import type { CellJournal, Region } from "../journal/cell-journal.js";
import { ownSlice } from "../plumbing/strings.js";
import { startTimer } from "../plumbing/timer.js";
import type { Attester } from "../seal/attester.js";
import {
  type CellDelegate,
  type Ending,
  type Outcome,
  type YieldPolicy,
} from "../session/backend.js";
import { isLimitName, limitEnding, type LimitName } from "../session/limit-endings.js";
import { OutputMeter, toOutputItem } from "./cell-output.js";
import type { Counters } from "./counters.js";
import { MemoryAccount, type MemoryBudget } from "./memory-budget.js";
import { Observation } from "./observation.js";
import type { RequestListener } from "./observer.js";
import { OpenCalls } from "./open-calls.js";
import type { Pool } from "./pool.js";
import type { SessionStore, Transaction } from "./store.js";
import { UsageMeter } from "./usage-meter.js";
import { afterPendingInput } from "./worker-process.js";
import type { WorkerLink, HostedCell } from "./worker.js";

/** Short enough that a terminate is answered within 250 ms, if the worker can then be killed. */
const WORKER_WORD_MS = 150;

/** What the cells of one session share. */
export interface SessionState {
  readonly store: SessionStore;
  readonly tenant: string | undefined;
  readonly budget: MemoryBudget;
  /** Absent for a cell of sealrun's own. */
  readonly counters?: Counters;
  /** Raw cells with the same key may follow each other in one isolate. */
  readonly reuseKey: number | undefined;
  openCalls: number;
  poolFor(plan: Plan, region: Region | undefined): Pool;
  collected(cell: Cell): void;
}

interface CellParts {
  terms: Terms;
  delegate: CellDelegate;
  listener: Required<RequestListener>;
  /** Present for a reference. */
  attester?: Attester | undefined;
  inputJson?: string | undefined;
  journal?: CellJournal | undefined;
}

type State = { name: "running" | "collected" } | { name: "stopping" | "ended"; ending: Ending };

export class Cell implements HostedCell {
  readonly id: string;
  readonly session: SessionState;
  readonly observation: Observation;
  readonly #delegate: CellDelegate;
  readonly #listener: Required<RequestListener>;
  readonly #limits: CellLimits;
  readonly #attester: Attester | undefined;
  readonly #journal: CellJournal | undefined;
  readonly #output: OutputMeter;
  readonly #calls: OpenCalls;
  readonly #transaction: Transaction;
  readonly #memory: MemoryAccount;
  readonly #usage = new UsageMeter();
  #state: State = { name: "running" };
  /** Nothing is obeyed until a plan says what may be. */
  #gate: Plan["gate"] = { screen: () => false };
  #waiting: { plan: Plan; pool: Pool; reuseKey: number | undefined } | undefined;
  /** What a reference's ending tells the operator. */
  readonly #facts: Pick<Ending, "approvers" | "confinement"> = {};
  #link: WorkerLink | undefined;
  #termination: PromiseWithResolvers<Outcome> | undefined;
  #cancelDeadline: (() => void) | undefined;
  #exceeded: LimitName | undefined;
  #cause: Pick<Ending, "cause"> = {};

  constructor(
    id: string,
    session: SessionState,
    { terms, delegate, listener, attester, inputJson, journal }: CellParts,
  ) {
    const { rules, tools, limits } = terms;
    this.#limits = limits;
    this.#attester = attester;
    this.id = id;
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

  get memoryMb(): number {
    return this.#limits.memoryMb;
  }

  begin(admit: (cell: Candidate) => Verdict | Promise<Verdict>): void {
    if (this.#state.name !== "running") return;
    const { tenant, reuseKey } = this.session;
    const controller = new AbortController();
    const inputJson = this.#transaction.read("input");
    // Node makes the signal on first use, and only a program's checks use it.
    const verdict = admit({
      inputJson,
      tenant,
      get signal() {
        return controller.signal;
      },
    });
    if (!(verdict instanceof Promise)) return this.#follow(verdict, reuseKey);
    this.#cancelDeadline = () => controller.abort();
    void verdict
      .catch((error: unknown): Ending => ({ category: "host_failure", cause: messageOf(error) }))
      .then((decided) => this.#follow(decided, reuseKey));
  }

  #follow(verdict: Verdict, reuseKey: number | undefined): void {
    if (this.#state.name !== "running") return;
    if (verdict.approvers) this.#facts.approvers = verdict.approvers;
    if ("category" in verdict) return this.#end(verdict);
    const pool = this.session.poolFor(verdict, this.#journal?.region);
    this.#gate = verdict.gate;
    this.#waiting = { plan: verdict, pool, reuseKey };
    pool.place(this);
  }

  observe(policy: YieldPolicy): Promise<Outcome> {
    const outcome = this.observation.begin(policy);
    this.#collectIfWanted();
    return outcome;
  }

  /** A cell that has already ended keeps its own ending. */
  terminate(): Promise<Outcome> {
    this.#termination ??= Promise.withResolvers();
    this.#cutShort({ category: "cancelled", error: "cancelled" });
    this.#collectIfWanted();
    return this.#termination.promise;
  }

  confirmStart(): boolean {
    if (!this.#listener.mayStart()) this.#end({ category: "unavailable", error: "unavailable" });
    return this.#state.name === "running";
  }

  placed(link: WorkerLink): void {
    this.#link = link;
    this.#usage.placed();
    // The clock starts here, or a cell would pay for replacing the worker that the last one broke.
    const { timeoutMs = Infinity } = this.#limits;
    this.#cancelDeadline = startTimer(timeoutMs, () => this.#exceed("timeoutMs"));
    this.#facts.confinement = link.confinement;
    const { plan, reuseKey } = this.#waiting ?? {};
    this.#waiting = undefined;
    const setupJson = JSON.stringify({ ...plan?.setup, journal: this.#journal?.setup, reuseKey });
    link.send(ToWorker.start, setupJson.length, setupJson + plan?.source);
  }

  receive(message: Message): void {
    const { kind } = message;
    const state = this.#state;
    const mayObey = this.#gate.screen(message);
    if (state.name === "stopping") {
      const isSettled = kind === FromWorker.ended || kind === FromWorker.released;
      if (isSettled || !this.#attester?.awaitsReport) this.#end(state.ending);
    } else if (state.name === "running") {
      if (mayObey) this.#obey(message);
      else this.#distrustWorker();
    }
  }

  lost(reason: string, ranOutOfMemory: boolean): void {
    if (this.#state.name === "stopping") this.#end(this.#state.ending);
    else if (ranOutOfMemory) this.#end(limitEnding((this.#exceeded = "memoryMb"), this.#limits));
    else {
      const error = `the cell's worker failed: ${reason}`;
      this.#end({ category: "host_failure", error, cause: reason });
    }
  }

  /** Whatever else is in the pipe must not be obeyed while the worker dies. */
  #distrustWorker(): void {
    const cause = "its parser was not given the pinned bytes";
    this.#state = { name: "stopping", ending: { category: "host_failure", cause } };
    this.#link?.kill(cause);
  }

  #obey(message: Message): void {
    const { kind, number, text } = message;
    switch (kind) {
      case FromWorker.text:
      case FromWorker.image:
      case FromWorker.audio:
      case FromWorker.notify:
        return this.#emit(message);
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
        return this.#usage.report(message);
      case FromWorker.load:
        return this.#load(text);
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
        return this.lost("it dropped the cell", false);
    }
  }

  async #resumeWhenDrained(): Promise<void> {
    await this.#delegate.drained?.();
    this.#send(ToWorker.reply, 0, "");
  }

  #send(kind: number, number: number, text: string): void {
    if (this.#state.name === "running") this.#link?.send(kind, number, text);
  }

  #load(key: string): void {
    const json = this.#transaction.read(key);
    if (json !== undefined) this.#listener.storeRead(key, json);
    this.#send(ToWorker.reply, 0, json ?? "");
  }

  #emit(message: Message): void {
    const limit = this.#output.add(message);
    if (limit) return this.#exceed(limit);
    if (message.kind === FromWorker.notify) return this.#delegate.notify(message.text);
    const item = toOutputItem(message);
    // The client reads it only later, so the observer still hears first.
    this.observation.emit(item);
    this.#listener.emitted(item);
  }

  /** The worker's own word that the cell is over. Only a program that ran to its end commits. */
  #finish({ number, text }: Message): void {
    const category = CATEGORIES[number] ?? "host_failure";
    const ranToEnd = category === "completed" || category === "runtime_error";
    if (ranToEnd) this.#journal?.finishing();
    if (this.#state.name !== "running") return;
    if (ranToEnd && !this.#transaction.commit()) return this.#exceed("storeBytes");
    if (category === "host_failure") return this.lost("it could not run the cell", false);
    this.#end(category === "completed" ? { category } : { category, error: text, ...this.#cause });
  }

  #exceed(limit: LimitName): void {
    if (this.#state.name === "running") this.#exceeded = limit;
    this.#cutShort(limitEnding(limit, this.#limits));
  }

  #cutShort(ending: Ending): void {
    if (this.#state.name !== "running") return;
    const link = this.#link;
    this.#waiting?.pool.withdraw(this);
    link?.stop();
    if (!link || !this.#attester?.awaitsReport) return this.#end(ending);
    this.#state = { name: "stopping", ending };
    this.#cancelDeadline?.();
    this.#cancelDeadline = afterPendingInput(WORKER_WORD_MS, () => link.retire());
  }

  #end(ending: Ending): void {
    if (this.#state.name !== "running" && this.#state.name !== "stopping") return;
    let concluded = this.#attest(ending);
    const cause = this.#journal?.close(concluded, this.#exceeded);
    if (cause) concluded = this.#attest({ category: "host_failure", error: cause, cause });
    if (this.#journal?.record) concluded.runId = this.#journal.runId;
    this.#state = { name: "ended", ending: concluded };
    this.#cancelDeadline?.();
    this.#transaction.close();
    this.#listener.ended(this.#state.ending);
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
