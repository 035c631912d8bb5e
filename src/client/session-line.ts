// How a session gets onto a host: its connection, its opening, and the questions that it asks.
// Opening has no effect, so it alone is tried again on a new connection.
import * as v from "valibot";
import { messageOf, SealrunError } from "../contract/errors.js";
import { SHUTTING_DOWN } from "../contract/refusals.js";
import { ProtocolError } from "../protocol/errors.js";
import { AnswerSchema, type Question, type QuestionAnswer } from "../protocol/questions.js";
import type { Connections, Use } from "./connections.js";
import { type Connection, Declined, type SessionRequest, type WireSession } from "./wire.js";

const AnswerText = v.pipe(v.string(), v.parseJson(), AnswerSchema);

export type Setup = Omit<Extract<Question, { type: "setup" }>, "type">;

export const notOffered = (what: string) =>
  new SealrunError("unavailable", `the host does not offer ${what}; nothing was sent`);

/** Rejects with the host's own `SealrunError`, if it gave one. */
export async function ask(wire: WireSession, question: Question): Promise<QuestionAnswer> {
  const answer = v.safeParse(AnswerText, await wire.ask(JSON.stringify(question)));
  if (!answer.success) throw new ProtocolError("an answer is malformed");
  const { error } = answer.output;
  if (error) throw new SealrunError(error.code, error.message);
  return answer.output;
}

export class SessionLine implements Disposable {
  /** Present from when an opening begins, unless it fails. */
  opening: Promise<WireSession> | undefined;
  isOpen = false;
  readonly #connections: Connections;
  readonly #onLost: SessionRequest["onLost"];
  #using: Promise<Use> | undefined;
  #isDisposed = false;

  constructor(connections: Connections, onLost: SessionRequest["onLost"]) {
    this.#connections = connections;
    this.#onLost = onLost;
  }

  get givesReceipts(): boolean {
    return this.#connections.latest.givesReceipts;
  }

  /**
   * Without a `setup`, the session is for a resume. `vet` sees what the host offers before anything
   * is sent, and throws to refuse.
   */
  async open(setup: Setup | undefined, vet: (offer: Connection) => void): Promise<WireSession> {
    for (let isFirstTry = true; ; isFirstTry = false) {
      const using = (this.#using ??= this.#connections.use());
      let use: Use | undefined;
      try {
        use = await using;
        if (this.#isDisposed) throw new SealrunError("closed", "the session is closed");
        vet(use.connection);
        return await (this.opening ??= this.#open(use.connection, setup));
      } catch (error) {
        const isOpeningFault = error instanceof Declined;
        if (!use || isOpeningFault || !this.opening) this.#letGo(using);
        const isStale = isOpeningFault && (this.noteRefusal(error, use) || use?.connection.isLost);
        if (!isStale || !isFirstTry || this.#isDisposed) throw error;
      }
    }
  }

  /** A balancer gives the next connection to a host that is not draining. */
  noteRefusal(error: unknown, use?: Use): boolean {
    if (!messageOf(error).includes(SHUTTING_DOWN)) return false;
    if (use) use.retire();
    else this.retire();
    return true;
  }

  retire(): void {
    void this.#using?.then((use) => use.retire(), ignore);
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true;
    if (this.#using) this.#letGo(this.#using);
  }

  #letGo(using: Promise<Use>): void {
    if (this.#using !== using) return;
    this.#using = this.opening = undefined;
    void using.then((use) => use[Symbol.dispose](), ignore);
  }

  async #open(connection: Connection, setup: Setup | undefined): Promise<WireSession> {
    const isPlain = setup && !needsQuestions(setup);
    let isOpen = false;
    const onLost = (cause: unknown) => isOpen && this.#onLost(cause);
    let wire: WireSession | undefined;
    try {
      wire = await connection.open(isPlain ? { ...setup, onLost } : { mode: "unset", onLost });
      if (setup && !isPlain) await ask(wire, { type: "setup", ...setup });
      isOpen = this.isOpen = true;
      return wire;
    } catch (error) {
      await wire?.close().catch(ignore);
      const refusal = `cannot open a session: ${messageOf(error)}`;
      throw new Declined(refusal, error instanceof SealrunError ? { cause: error } : {});
    }
  }
}

const ignore = (): void => {};

/** Any other session is opened as Codex would, so that its own host can serve it. */
export function needsQuestions({ mode, tenant, limits, storeJson }: Setup): boolean {
  return (tenant ?? limits ?? (mode === "raw" ? storeJson : undefined)) !== undefined;
}
