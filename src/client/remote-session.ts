// A session on a host, over either protocol. Once anything goes wrong that leaves a cell's fate in
// doubt, the whole session is lost: its store is in doubt too.
import {
  type CellDelegate,
  type CellRequest,
  missingCell,
  type Mode,
  type Outcome,
  type YieldPolicy,
  type SessionBackend,
} from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import type { CellLimits } from "../contract/limits.js";
import { codeOfRefusal } from "../contract/refusals.js";
import type { Resolution } from "../journal/doubts.js";
import type { Standing } from "../journal/resume.js";
import { unlessAborted } from "../plumbing/abort.js";
import { ProtocolError } from "../protocol/errors.js";
import type { Question } from "../protocol/questions.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import { attestUnparsed } from "../seal/attestation.js";
import { versionOf } from "../seal/reference.js";
import { checkOutcome } from "./check-outcome.js";
import { checkReceipt } from "./check-receipt.js";
import type { Connections } from "./connections.js";
import { RemoteCell } from "./remote-cell.js";
import { ask, needsQuestions, notOffered, SessionLine, type Setup } from "./session-line.js";
import { CLOSE_MS, type Connection, Declined, type WireSession } from "./wire.js";

/** The wire has no "never". This is 24 days. */
const LONGEST_YIELD_MS = 2_000_000_000;
/** Nor can it ask for a yield on output, so streaming polls. */
const STREAMING_YIELD_MS = 50;

function wireYieldMs({ yieldMs, isStreaming }: YieldPolicy): number {
  return Math.ceil(Math.min(yieldMs, isStreaming ? STREAMING_YIELD_MS : LONGEST_YIELD_MS));
}

/** UTF-8 would turn a lone surrogate into U+FFFD, and so name another file. */
function escapeLoneSurrogates(json: string): string {
  return json.replace(/\p{Surrogate}/gu, (lone) => JSON.stringify(lone).slice(1, -1));
}

/** The host serves no such reference, so the request is not sent. */
class NotServed extends Error {
  readonly category: "unavailable" | "unsupported_version";

  constructor({ versions }: Connection) {
    super();
    this.category = versions.length === 0 ? "unavailable" : "unsupported_version";
  }
}

export class RemoteSession implements SessionBackend {
  mode: Mode;
  tenant: string | undefined;
  readonly #line: SessionLine;
  /** Absent for a resume, whose journal has all that. */
  #setup: Setup | undefined;
  readonly #onClosed: () => void;
  readonly #cells = new Set<RemoteCell>();
  readonly #observers = new Map<Promise<Outcome>, (error: Error) => void>();
  #closing: Promise<void> | undefined;
  #loss: SealrunError | undefined;
  #refusals = 0;
  #cellsSent = 0;

  constructor(connections: Connections, setup: Setup, onClosed: () => void) {
    this.#line = new SessionLine(connections, (cause) => void this.#lose(cause));
    this.mode = setup.mode;
    this.tenant = setup.tenant;
    this.#setup = setup;
    this.#onClosed = onClosed;
  }

  get givesReceipts(): boolean {
    return this.#line.givesReceipts;
  }

  /** The session becomes that of the journal's run. */
  async hold(question: Extract<Question, { type: "hold" }>): Promise<Standing> {
    this.#setup = undefined;
    const { standing } = await this.#askFirst(question);
    if (!standing) throw new SealrunError("host_failure", "the host said nothing of the journal");
    this.mode = standing.kind === "code" ? "raw" : standing.kind;
    this.tenant = standing.tenant;
    return standing;
  }

  async resume(limits: Partial<CellLimits>, given: Map<number, Resolution>): Promise<void> {
    await this.#askFirst({ type: "resume", limits, resolutions: [...given] });
  }

  /** For a question that comes before any cell, and so leaves nothing in doubt. */
  async #askFirst(question: Question) {
    try {
      const wire = await this.#line.open(undefined, ({ answersQuestions }) => {
        if (!answersQuestions) throw notOffered("journals");
      });
      return await ask(wire, question);
    } catch (cause) {
      if (cause instanceof SealrunError) throw cause;
      throw new SealrunError("host_failure", `nothing was resumed (${messageOf(cause)})`, {
        cause,
      });
    }
  }

  async execute(request: CellRequest, delegate: CellDelegate): Promise<Outcome> {
    if (this.#closing) throw new SealrunError("closed", "the session is closed");
    if (this.#loss) {
      throw new SealrunError("host_failure", "the session was lost; nothing was sent");
    }
    const isRaw = this.mode === "raw";
    const text = isRaw || !this.#setup ? request.text : escapeLoneSurrogates(request.text);
    const cell = new RemoteCell(request.code ? "code" : this.mode, text, request.tools, delegate);
    cell.wantsReceipt = request.wantsReceipt;
    this.#cells.add(cell);
    void cell.closed.then(() => this.#cells.delete(cell));
    try {
      const opening = this.#line.open(this.#setup, (offer) => this.#fit(request, cell, offer));
      const wire = await unlessAborted(opening, request.signal);
      if (this.#loss) throw new Declined("the session was lost; nothing was sent");
      if (request.journal !== undefined || !this.#setup) {
        cell.askHost = (question) => this.#askOfCall(wire, question);
      }
      this.#cellsSent++;
      return await this.#observe(wire.execute(cell, wireYieldMs(request)), cell);
    } catch (error) {
      cell.abandon();
      if (error instanceof NotServed) return this.#refuse(request.text, error, delegate);
      if (!(error instanceof Declined)) throw error;
      this.#line.noteRefusal(error);
      const code = error.cause instanceof SealrunError ? error.cause.code : undefined;
      if (code === "invalid_settings") throw error.cause;
      // Any other code would read as a category, which only the host may give a reference.
      throw new SealrunError(
        (isRaw && (code ?? codeOfRefusal(error.message))) || "host_failure",
        error.message,
      );
    }
  }

  /** Throws unless the host offers all that the request needs. */
  #fit(request: CellRequest, cell: RemoteCell, offer: Connection): void {
    const { code, journal, keyPrefix, asksApproval, returnsStore } = request;
    const version = this.mode === "raw" ? undefined : versionOf(request.text);
    if (version && !offer.versions.includes(version)) throw new NotServed(offer);
    if (code?.dialect) throw notOffered("a framework's code");
    if (code && !offer.runsCode) throw notOffered("runCode");
    if (request.wantsReceipt && !offer.givesReceipts) throw notOffered("receipts");
    if (journal !== undefined && cell.kind === "raw") throw notOffered("a journal of raw source");
    if (!offer.answersQuestions) {
      if (journal !== undefined) throw notOffered("journals");
      if (this.#setup && needsQuestions(this.#setup)) {
        throw notOffered("a tenant, limits or a store");
      }
    } else if (journal !== undefined || !this.#setup) {
      cell.extras = JSON.stringify({ journal, keyPrefix, asksApproval, returnsStore });
    } else if (returnsStore && code) cell.extras = JSON.stringify({ returnsStore });
  }

  /** Resolves to nothing if the call is no longer open. */
  #askOfCall(wire: WireSession, question: Question) {
    return ask(wire, question).catch((error: unknown) => {
      if (Object(error).code !== "cancelled") this.#lose(error);
      return undefined;
    });
  }

  wait(cellId: string, policy: YieldPolicy): Promise<Outcome> {
    return this.#revisit(cellId, (wire) => wire.wait(cellId, wireYieldMs(policy)));
  }

  async terminate(cellId: string): Promise<Outcome> {
    const cell = this.#cells.values().find(({ id }) => id === cellId);
    if (cell) cell.isTerminated = true;
    if (cell?.pausing) await cell.pausing;
    return await this.#revisit(cellId, (wire) => wire.terminate(cellId));
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  #refuse(text: string, { category }: NotServed, delegate: CellDelegate): Outcome {
    const cellId = String(++this.#refusals);
    delegate.started(cellId);
    delegate.closed();
    const attestation = attestUnparsed(text, category);
    return { state: "ended", cellId, output: [], category, error: category, attestation };
  }

  async #revisit(
    cellId: string,
    request: (wire: WireSession) => Promise<WireOutcome>,
  ): Promise<Outcome> {
    const cell = this.#cells.values().find(({ id }) => id === cellId);
    if (this.#closing && !cell) return missingCell(cellId);
    const wire = await this.#line.opening?.catch(() => undefined);
    if (this.#loss) throw this.#loss;
    if (!wire) return missingCell(cellId);
    try {
      return await this.#observe(request(wire), cell, cellId);
    } catch (error) {
      if (!(error instanceof Declined)) throw error;
      const code = codeOfRefusal(error.message);
      throw code === "already_observed" ? new SealrunError(code, error.message) : this.#lose(error);
    }
  }

  /** Settles as `#check` does, unless the session is lost first. */
  #observe(pending: Promise<WireOutcome>, cell?: RemoteCell, cellId?: string): Promise<Outcome> {
    const { promise, resolve, reject } = Promise.withResolvers<Outcome>();
    this.#observers.set(promise, reject);
    void this.#check(pending, cell, cellId)
      .then(resolve, (error: unknown) =>
        reject(error instanceof Declined ? error : this.#lose(error)),
      )
      .finally(() => this.#observers.delete(promise));
    return promise;
  }

  async #check(
    pending: Promise<WireOutcome>,
    cell?: RemoteCell,
    cellId?: string,
  ): Promise<Outcome> {
    const told = await pending;
    if (told.cellId !== (cellId ?? cell?.id)) {
      throw new ProtocolError("the outcome is another cell's");
    }
    const outcome = checkOutcome(told, cell?.kind ?? this.mode, cell?.text);
    const isFirst = this.#cellsSent === 1;
    const knownStore = isFirst && this.#setup ? (this.#setup.storeJson ?? "{}") : undefined;
    const signed = checkReceipt(told, outcome, cell, knownStore);
    // Over gRPC, the cell's last notifications and calls may still be on their way.
    if (outcome.state === "ended") await cell?.closed;
    // That is all that a draining host says to a reference.
    if (outcome.state === "ended" && outcome.category === "unavailable") this.#line.retire();
    return { ...outcome, ...signed };
  }

  #lose(cause: unknown): SealrunError {
    if (this.#loss) return this.#loss;
    const message = `the program may have run (${messageOf(cause)})`;
    this.#loss = new SealrunError("outcome_unknown", message, { cause });
    for (const reject of this.#observers.values()) reject(this.#loss);
    for (const cell of this.#cells) cell.abandon();
    // If the host still listens, this stops the cells.
    this.#line.opening?.then((wire) => wire.close()).catch(() => {});
    return this.#loss;
  }

  async #close(): Promise<void> {
    const overdue = Promise.withResolvers<never>();
    const timer = setTimeout(
      overdue.reject,
      CLOSE_MS,
      new Error("the host did not close the session"),
    );
    await Promise.race([this.#endCellsAndClose(), overdue.promise]).catch((error: unknown) => {
      this.#lose(error);
    });
    clearTimeout(timer);
    this.#line[Symbol.dispose]();
    this.#onClosed();
  }

  /** Closing alone would leave gRPC's observers with no outcome. */
  async #endCellsAndClose(): Promise<void> {
    const endings = [...this.#cells].map(async ({ started }) => {
      const id = await started;
      if (id !== undefined) await this.terminate(id);
    });
    await Promise.all(endings);
    await Promise.allSettled(this.#observers.keys());
    const closing = this.#line.opening?.then(
      (wire) => (this.#loss ? undefined : wire.close()),
      () => {},
    );
    // A host that is slow to open a session must not hold up a caller who has given up.
    if (this.#line.isOpen) await closing;
    else void closing?.catch(() => {});
  }
}
