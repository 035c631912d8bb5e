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
import { codeOfRefusal } from "../contract/refusals.js";
import { ProtocolError } from "../protocol/errors.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import { attestUnparsed } from "../seal/attestation.js";
import { versionOf } from "../seal/reference.js";
import { checkOutcome } from "./check-outcome.js";
import { checkReceipt } from "./check-receipt.js";
import { RemoteCell } from "./remote-cell.js";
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

export class RemoteSession implements SessionBackend {
  readonly mode: Mode;
  readonly #connection: Connection;
  readonly #storeJson: string | undefined;
  readonly #onClosed: () => void;
  readonly #cells = new Set<RemoteCell>();
  readonly #observers = new Map<Promise<Outcome>, (error: Error) => void>();
  #opening: Promise<WireSession> | undefined;
  #closing: Promise<void> | undefined;
  #loss: SealrunError | undefined;
  #refusals = 0;
  #cellsSent = 0;

  constructor(
    connection: Connection,
    mode: Mode,
    storeJson: string | undefined,
    onClosed: () => void,
  ) {
    this.#connection = connection;
    this.mode = mode;
    this.#storeJson = storeJson;
    this.#onClosed = onClosed;
  }

  get givesReceipts(): boolean {
    return this.#connection.givesReceipts;
  }

  async execute(request: CellRequest, delegate: CellDelegate): Promise<Outcome> {
    if (this.#closing) throw new SealrunError("closed", "the session is closed");
    if (this.#loss) {
      throw new SealrunError("host_failure", "the session was lost; nothing was sent");
    }
    const isRaw = this.mode === "raw";
    const version = isRaw ? undefined : versionOf(request.text);
    if (version && !this.#connection.versions.includes(version)) {
      return this.#refuse(request.text, delegate);
    }

    if (request.code && (!this.#connection.runsCode || request.code.dialect)) {
      const wanted = request.code.dialect ? "a framework's code" : "runCode";
      throw new SealrunError("unavailable", `the host does not offer ${wanted}; nothing was sent`);
    }

    const text = isRaw ? request.text : escapeLoneSurrogates(request.text);
    const cell = new RemoteCell(request.code ? "code" : this.mode, text, request.tools, delegate);
    cell.wantsReceipt = request.wantsReceipt;
    this.#cellsSent++;
    this.#cells.add(cell);
    void cell.closed.then(() => this.#cells.delete(cell));
    try {
      const wire = await this.#open();
      if (this.#loss) throw new Declined("the session was lost; nothing was sent");
      return await this.#observe(wire.execute(cell, wireYieldMs(request)), cell);
    } catch (error) {
      cell.abandon();
      if (!(error instanceof Declined)) throw error;
      // Any other code would read as a category, which only the host may give a reference.
      throw new SealrunError(
        (isRaw && codeOfRefusal(error.message)) || "host_failure",
        error.message,
      );
    }
  }

  wait(cellId: string, policy: YieldPolicy): Promise<Outcome> {
    return this.#revisit(cellId, (wire) => wire.wait(cellId, wireYieldMs(policy)));
  }

  terminate(cellId: string): Promise<Outcome> {
    for (const cell of this.#cells) cell.isTerminated ||= cell.id === cellId;
    return this.#revisit(cellId, (wire) => wire.terminate(cellId));
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  #open(): Promise<WireSession> {
    const onLost = (cause: unknown): void => void this.#lose(cause);
    return (this.#opening ??= this.#connection
      .open({ mode: this.mode, storeJson: this.#storeJson, onLost })
      .catch((error: unknown) => {
        throw new Declined(`cannot open a session: ${messageOf(error)}`);
      }));
  }

  #refuse(text: string, delegate: CellDelegate): Outcome {
    const category = this.#connection.versions.length === 0 ? "unavailable" : "unsupported_version";
    const cellId = String(++this.#refusals);
    delegate.started(cellId);
    delegate.closed();
    const attestation = attestUnparsed(text, category);
    return { state: "ended", cellId, output: [], category, error: category, attestation };
  }

  async #revisit(
    cellId: string,
    ask: (wire: WireSession) => Promise<WireOutcome>,
  ): Promise<Outcome> {
    const cell = this.#cells.values().find(({ id }) => id === cellId);
    if (this.#closing && !cell) return missingCell(cellId);
    const wire = await this.#opening?.catch(() => undefined);
    if (this.#loss) throw this.#loss;
    if (!wire) return missingCell(cellId);
    try {
      return await this.#observe(ask(wire), cell, cellId);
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
    const knownStore = this.#cellsSent === 1 ? (this.#storeJson ?? "{}") : undefined;
    const signed = checkReceipt(told, outcome, cell, knownStore);
    // Over gRPC, the cell's last notifications and calls may still be on their way.
    if (outcome.state === "ended") await cell?.closed;
    return { ...outcome, ...signed };
  }

  #lose(cause: unknown): SealrunError {
    if (this.#loss) return this.#loss;
    const message = `the program may have run (${messageOf(cause)})`;
    this.#loss = new SealrunError("outcome_unknown", message, { cause });
    for (const reject of this.#observers.values()) reject(this.#loss);
    for (const cell of this.#cells) cell.abandon();
    // If the host still listens, this stops the cells.
    this.#opening?.then((wire) => wire.close()).catch(() => {});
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
    this.#onClosed();
  }

  /** Closing alone would leave gRPC's observers with no outcome. */
  async #endCellsAndClose(): Promise<void> {
    const wire = await this.#opening?.catch(() => undefined);
    const endings = [...this.#cells].map(async ({ started }) => {
      const id = await started;
      if (id !== undefined) await this.terminate(id);
    });
    await Promise.all(endings);
    await Promise.allSettled(this.#observers.keys());
    if (!this.#loss) await wire?.close();
  }
}
