// What a transport needs of whatever runs its cells. A transport only translates.
import type { Mode, Outcome } from "../backend/backend.js";
import { SealrunError } from "../contract/errors.js";
import { inexactNumbers } from "../plumbing/exact-numbers.js";
import { checkJson } from "../plumbing/json.js";
import type { LocalSession, SessionSetup } from "../runtime/local-session.js";

export interface HostSession extends Pick<
  LocalSession,
  "execute" | "wait" | "terminate" | "yield" | "abandon" | "close"
> {
  /** An `unset` session waits for a question to set it up. */
  readonly mode: Mode | "unset";
  /** Present if the service `answersQuestions`. It never rejects. */
  ask?: ((json: string) => Promise<string>) | undefined;
}

/** The client of a host on stdio, which is the process that started it. */
export const OPERATOR = "";

export interface HostSetup extends SessionSetup {
  /** What the client's credentials make it. Absent if it has shown none. */
  client?: string | undefined;
}

export interface Service {
  readonly servesReferences: boolean;
  readonly givesReceipts?: boolean | undefined;
  readonly answersQuestions?: boolean | undefined;
  openSession(mode: HostSession["mode"], setup: HostSetup): HostSession;
}

/** Codex's own host allows this many unanswered calls, unless the client asks for more. */
export const DEFAULT_OPEN_CALLS = 1024;

/** Codex's yield timer: a second of grace from ten seconds up, then the session's cap. */
export function yieldTimeMs(requestedMs: number | undefined, capMs = Infinity): number {
  const wantedMs = requestedMs ?? 10_000;
  return Math.min(wantedMs >= 10_000 ? wantedMs + 1000 : wantedMs, capMs);
}

/** Returns a function that gives the nanoseconds since this call. */
export function startStopwatch(): () => number {
  const began = performance.now();
  return () => Math.round((performance.now() - began) * 1e6);
}

export function parseStore(storeJson: string | null | undefined): Record<string, unknown> {
  const json = storeJson ?? "{}";
  const store = parseObject(json);
  for (const { literal } of inexactNumbers(json)) {
    // A JavaScript client writes a large double, such as 2 ** 60, with its last digits as zeros.
    if (literal === String(Number(literal))) continue;
    const message = "the store has a number that JavaScript cannot hold exactly; put it in quotes";
    throw new SealrunError("invalid_request", message);
  }
  return store;
}

function parseObject(json: string): Record<string, unknown> {
  try {
    checkJson(json);
    if (json.trimStart().startsWith("{")) return JSON.parse(json);
  } catch {
    // Refused below, in words that quote nothing.
  }
  throw new SealrunError("invalid_request", "the store must be the text of a JSON object");
}

/** For output that does not fit a message. A reference or `runCode` needs a result all the same. */
export function withoutOutput(outcome: Outcome, isCode: boolean): Outcome | undefined {
  if (outcome.state !== "ended") return undefined;
  const category = "limit_exceeded";
  const error = "the output is too large to send";
  if (isCode) return { ...outcome, output: [], store: undefined, category, error };
  if (!outcome.attestation) return undefined;
  const attestation = { ...outcome.attestation, category } as const;
  // The receipt tells of another ending.
  const { receipt: _receipt, salts: _salts, ...unsigned } = outcome;
  return { ...unsigned, output: [], category, error: category, attestation };
}

export const NOT_SET_UP = "the session has not been set up";

export function wrongModeError(session: HostSession): SealrunError {
  if (session.mode === "unset") return new SealrunError("unavailable", NOT_SET_UP);
  const kind = session.mode === "raw" ? "source text" : "references";
  return new SealrunError("unavailable", `this code-mode session runs only ${kind}`);
}

/** A session, with some of its members replaced. */
export function wrapSession(session: HostSession, own: Partial<HostSession>): HostSession {
  return {
    get mode() {
      return session.mode;
    },
    ask: session.ask?.bind(session),
    execute: (request, delegate) => session.execute(request, delegate),
    wait: (cellId, policy) => session.wait(cellId, policy),
    terminate: (cellId) => session.terminate(cellId),
    yield: (cellId) => session.yield(cellId),
    abandon: (cellId, error) => session.abandon(cellId, error),
    close: () => session.close(),
    ...own,
  };
}
