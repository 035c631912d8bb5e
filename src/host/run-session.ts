// A host's session for a client of sealrun's own, which can name a tenant, a journal or a run to
// resume. All such names are private to the client.
import * as v from "valibot";
import type { CellDelegate, Outcome, Rejection, ToolCall } from "../backend/backend.js";
import { checkCellLimits } from "../config/settings.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { wireRefusal } from "../contract/refusals.js";
import { DATABASE_FAILED, DatabaseFailure } from "../journal/stores/database.js";
import { checkJson } from "../plumbing/json.js";
import { describeIssue } from "../plumbing/schema.js";
import { type Question, type QuestionAnswer, QuestionSchema } from "../protocol/questions.js";
import { heldRun } from "../runtime/held-run.js";
import type { LocalSession, SessionSetup } from "../runtime/local-session.js";
import type { Supervisor } from "../runtime/supervisor.js";
import {
  type HostSession,
  type HostSetup,
  NOT_SET_UP,
  OPERATOR,
  parseStore,
  type Service,
} from "./service.js";

const QuestionText = v.pipe(v.string(), v.parseJson(), QuestionSchema);

type Asked<Type> = Extract<Question, { type: Type }>;

const misuse = (fault: string) => new SealrunError("invalid_request", fault);

export function serviceOf(supervisor: Supervisor): Service {
  return {
    servesReferences: supervisor.servesReferences,
    givesReceipts: supervisor.givesReceipts,
    answersQuestions: true,
    openSession: (mode, setup) => new RunSession(supervisor, mode, setup),
  };
}

class RunSession implements HostSession {
  readonly #supervisor: Supervisor;
  readonly #client: string | undefined;
  readonly #setup: SessionSetup;
  /** What this client's journals have before their names. */
  readonly #prefix: string;
  /** The open calls of each cell that has a journal of the client's, by their ids. */
  readonly #calls = new Map<string, Map<number, ToolCall>>();
  #session: LocalSession | undefined;
  #held: ReturnType<typeof heldRun> | undefined;
  #isSetUp = false;
  #isClosed = false;

  constructor(supervisor: Supervisor, mode: HostSession["mode"], { client, ...setup }: HostSetup) {
    this.#supervisor = supervisor;
    this.#client = client;
    this.#setup = setup;
    this.#prefix = client ? `clients/${client}/` : "";
    if (mode === "unset") return;
    this.#isSetUp = true;
    this.#session = supervisor.openSession(mode, setup);
  }

  get mode(): HostSession["mode"] {
    return this.#session?.mode ?? "unset";
  }

  execute: HostSession["execute"] = (request, delegate) => {
    const { journal } = request;
    const session = this.#opened;
    if (journal === undefined && !this.#held) return session.execute(request, delegate);
    const named = journal === undefined ? request : { ...request, journal: this.#stored(journal) };
    return this.#forClient(session.execute(named, this.#notingCalls(delegate)));
  };

  wait: HostSession["wait"] = (cellId, policy) =>
    this.#forClient(this.#opened.wait(cellId, policy), cellId);
  terminate: HostSession["terminate"] = (cellId) =>
    this.#forClient(this.#opened.terminate(cellId), cellId);
  yield: HostSession["yield"] = (cellId) => this.#session?.yield(cellId);
  abandon: HostSession["abandon"] = (cellId, error) => this.#session?.abandon(cellId, error);

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#session?.close();
    await this.#held?.[Symbol.asyncDispose]();
  }

  async ask(json: string): Promise<string> {
    try {
      const question = v.safeParse(QuestionText, json);
      if (!question.success) throw misuse(`invalid question: ${describeIssue(question.issues)}`);
      return JSON.stringify((await this.#answer(question.output)) ?? {});
    } catch (error) {
      const isOwn = error instanceof SealrunError;
      if (!isOwn || error.code === "host_failure") this.#supervisor.warn(messageOf(error));
      const told = isOwn ? error : ({ code: "host_failure", message: "internal error" } as const);
      return JSON.stringify({ error: this.#shown(told) });
    }
  }

  get #opened(): LocalSession {
    if (this.#session) return this.#session;
    throw misuse(NOT_SET_UP);
  }

  async #answer(question: Question): Promise<QuestionAnswer | void> {
    if (question.type === "setup") return this.#setUp(question);
    if (question.type === "hold") return await this.#hold(question);
    if (question.type === "resume") return this.#resume(question);
    // A call that is not there has been cancelled, and its client hears so.
    const call = this.#calls.get(question.cellId)?.get(question.callId);
    if (!call) throw new SealrunError("cancelled", "the call is not open");
    if (question.type === "checked") {
      return { earlier: await call.recordInput?.(question.input), needsPerson: call.needsPerson };
    }
    if (question.type === "confirm") return await call.confirm?.();
    this.#calls.get(question.cellId)?.delete(call.id);
    call.pause?.();
  }

  #claimSetup(): void {
    if (this.#isSetUp || this.#isClosed) throw misuse("the session is set up already");
    this.#isSetUp = true;
  }

  #setUp({ mode, tenant, limits, storeJson }: Asked<"setup">): void {
    this.#claimSetup();
    if (mode === "reference" && this.#client === undefined) {
      throw new SealrunError("unavailable", "unavailable");
    }
    this.#session = this.#supervisor.openSession(mode, {
      ...this.#setupFor(tenant),
      limits: checkCellLimits(limits),
      store: parseStore(storeJson),
    });
  }

  async #hold({ type: _type, journal: name, ...request }: Asked<"hold">): Promise<QuestionAnswer> {
    this.#claimSetup();
    const checked = { ...request, limits: checkCellLimits(request.limits) };
    const journal = await this.#supervisor.holdJournal(this.#stored(name), checked);
    const held = heldRun(journal, this.#supervisor, this.#setupFor(journal.standing.tenant));
    if (this.#isClosed) await held[Symbol.asyncDispose]();
    else this.#held = held;
    return { standing: held.standing };
  }

  #resume({ limits, resolutions }: Asked<"resume">): void {
    if (!this.#held || this.#session || this.#isClosed) throw misuse("no run is held");
    for (const [, answer] of resolutions) {
      if (answer !== "again" && answer.outcome !== "failed") checkResult(answer.text);
    }
    this.#session = this.#held.open(checkCellLimits(limits), new Map(resolutions));
  }

  /** A client with no credential has only its connection to tell it from the others. */
  #setupFor(tenant: string | undefined): SessionSetup {
    const { share } = this.#setup;
    const owner = this.#client === undefined ? [share] : ["client", this.#client];
    const own = tenant === undefined ? share : JSON.stringify([...owner, tenant]);
    return { ...this.#setup, tenant, share: own };
  }

  /** A name may be a path only for the process that started this host. */
  #stored(name: string): string {
    if (this.#client === OPERATOR) return name;
    if (this.#supervisor.settings.journals === undefined) {
      throw noJournals('it has no "--journals"');
    }
    if (this.#client === undefined) throw noJournals("the client has shown no credential");
    return this.#prefix + name;
  }

  /** Why the database failed is for the operator, and so is the client's prefix. */
  #shown(rejection: Rejection): Rejection {
    const { code, message } = rejection;
    if (this.#client === OPERATOR) return { code, message };
    if (!(rejection instanceof DatabaseFailure)) {
      return { code, message: message.replace(this.#prefix, "") };
    }
    this.#supervisor.warn(message);
    return { code, message: DATABASE_FAILED };
  }

  #forClient(pending: Promise<Outcome>, cellId?: string): Promise<Outcome> {
    // A transport relies on how soon an outcome follows its cell's close.
    if (cellId !== undefined && !this.#calls.has(cellId)) return pending;
    return pending.then((outcome) =>
      outcome.state === "ended" && outcome.rejection
        ? { ...outcome, rejection: this.#shown(outcome.rejection) }
        : outcome,
    );
  }

  #notingCalls(delegate: CellDelegate): CellDelegate {
    const calls = new Map<number, ToolCall>();
    const given = new WeakMap<ToolCall, ToolCall>();
    let ownId = "";
    return {
      started: (cellId) => {
        this.#calls.set((ownId = cellId), calls);
        delegate.started(cellId);
      },
      callTool: (call) => {
        const answering =
          <Args extends unknown[]>(answer: (...args: Args) => void) =>
          (...args: Args) => {
            calls.delete(call.id);
            answer(...args);
          };
        const noted = {
          ...call,
          resolve: answering((json: string, isMcp?: boolean) => call.resolve(json, isMcp)),
          reject: answering((message: string) => call.reject(message)),
        };
        calls.set(call.id, call);
        given.set(call, noted);
        delegate.callTool(noted);
      },
      cancelTool: (call) => {
        calls.delete(call.id);
        delegate.cancelTool(given.get(call) ?? call);
      },
      notify: (text) => delegate.notify(text),
      drained: () => delegate.drained?.(),
      closed: () => {
        // A `wait` that collects the cell closes it before it has its outcome.
        queueMicrotask(() => this.#calls.delete(ownId));
        delegate.closed();
      },
    };
  }
}

const noJournals = (why: string) =>
  wireRefusal("the host", "keeps no journals", `for this client, since ${why}`);

function checkResult(json: string): void {
  try {
    checkJson(json);
  } catch (error) {
    throw misuse(`a call's result is not JSON (${messageOf(error)})`);
  }
}
